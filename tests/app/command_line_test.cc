#include <catch2/catch.hpp>

#include "app/agent/values.h"
#include "tests/app/workspace.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

Finished run_in(const TempFolder& folder, Arguments arguments) {
  return Process(program(std::move(arguments)), folder.path()).wait();
}

std::vector<Document> orders(std::uint64_t count) {
  std::vector<Document> documents;
  documents.reserve(count);
  for (std::uint64_t number = 0; number < count; ++number)
    documents.push_back(SampleDocuments(1, 1).make(number));
  return documents;
}

void write_nsf(const fs::path& path, const std::vector<Document>& documents, const NsfOptions& options = {}) {
  NsfWriter writer(path, options);
  for (const Document& document : documents) writer.add(document, instant_of(document.modified()));
  writer.finish();
}

TEST_CASE("a plain sync makes NAME.db and a state folder, for their owner alone") {
  const TempFolder folder;
  write_nsf(folder / "crm.nsf", orders(3));
  const Finished sync = run_in(folder, {"sync", "crm.nsf"});
  CHECK(sync.status == 0);
  CHECK_THAT(sync.out, Contains("3 created"));
  CHECK(sync.err.empty());
  for (const char* name : {"crm.db", ".notestream"}) {
    REQUIRE(fs::exists(folder / name));
    CHECK((fs::status(folder / name).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
          fs::perms::none);
  }
}

TEST_CASE("bad input gets one line that names the cause, and changes nothing") {
  const TempFolder folder;
  write_nsf(folder / "good.nsf", orders(200));
  write_dxl(folder / "good.xml", orders(200));
  const std::string nsf = read_file(folder / "good.nsf");
  const std::string xml = read_file(folder / "good.xml");
  const auto with = [](std::string bytes, std::size_t at, std::string_view patch) {
    return bytes.replace(at, patch.size(), patch);
  };
  write_file(folder / "empty.nsf", "");
  write_file(folder / "empty.xml", "");
  write_file(folder / "cut.nsf", nsf.substr(0, nsf.size() / 2));
  write_file(folder / "cut.xml", xml.substr(0, xml.size() / 2));
  write_file(folder / "secret.nsf", with(nsf, 642, "\x01"));
  write_file(folder / "old.nsf", with(nsf, 6, "\x10"));
  write_file(folder / "text.nsf", std::string(5000, 'x'));
  write_file(folder / "malformed.xml", with(xml, xml.rfind("</document>"), "</tnemucod>"));

  const auto [arguments, status, cause] = GENERATE(table<Arguments, int, std::string>({
      {{"missing.nsf"}, 1, "No such file"},
      {{"empty.nsf"}, 1, "is empty"},
      {{"empty.xml"}, 1, "is empty"},
      {{"cut.nsf"}, 1, "cut short"},
      {{"cut.xml"}, 1, "cut short"},
      {{"secret.nsf"}, 1, "encrypted"},
      {{"old.nsf"}, 1, "too old"},
      {{"text.nsf"}, 1, "not a Notes database"},
      {{"malformed.xml"}, 1, "mismatched tag"},
      {{"ftp://admin:hunter2@localhost/crm"}, 2, "ftp://"},
      {{"good.nsf", "--to", "oracle://admin:hunter2@localhost/dw"}, 2, "postgresql://"},
      {{"good.nsf", "--on-delete", "drop"}, 2, "--on-delete"},
      {{"good.nsf", "--interval", "soon"}, 2, "--interval"},
      {{"good.nsf", "--name", "../crm"}, 2, "--name"},
      {{"good.nsf", "--pasword=hunter2"}, 2, "--pasword"},
  }));
  CAPTURE(arguments);
  Arguments call = {"sync", "--state", "state"};
  call.insert(call.end(), arguments.begin(), arguments.end());
  const Finished sync = run_in(folder, call);
  CHECK(sync.status == status);
  CHECK_THAT(sync.err, Contains(cause) && !Contains("hunter2"));
  CHECK(std::ranges::count(sync.err, '\n') == 1);
  CHECK(sync.out.empty());
  CHECK_FALSE(fs::exists(folder / "state"));
  for (const auto& entry : fs::directory_iterator(folder.path())) CHECK(entry.path().extension() != ".db");
}

TEST_CASE("a second detector is refused, and a killed one leaves no lock") {
  const auto space = Workspace::create();
  write_nsf(space->folder / "crm.nsf", orders(3));
  {
    const auto agent = space->start({"capture", "crm.nsf", "--follow"});
    REQUIRE(eventually([&] { return agent->err().find("3 created") != std::string::npos; }));
    const Finished second = space->run({"capture", "crm.nsf"});
    CHECK(second.status == 1);
    CHECK_THAT(second.err, Contains("already using"));
    CHECK(space->run({"since"}).field("since") != "null");
  }
  CHECK(space->run({"capture", "crm.nsf"}).changes() == "0 0 0");
}

TEST_CASE(
    "a file that was copied while open delivers, deletes nothing absent, and leaves the since-timestamp") {
  const auto space = Workspace::create();
  std::vector<Document> documents = orders(4);
  write_nsf(space->folder / "crm.nsf", {documents[0], documents[1]});
  const std::string since = space->run({"sync", "crm.nsf"}).field("since");
  write_nsf(space->folder / "crm.nsf", {documents[1], documents[2], documents[3]}, {.left_open = true});
  const Finished open = space->run({"sync", "crm.nsf"});
  CHECK(open.changes() == "2 0 0");
  CHECK(open.field("since") == since);
  CHECK(open.field("counts/absent_documents_kept") == "1");
  write_nsf(space->folder / "crm.nsf", {documents[1], documents[2], documents[3]});
  CHECK(space->run({"sync", "crm.nsf"}).changes() == "0 0 1");
}

TEST_CASE("an export deletes by absence only when it is known to be complete") {
  const auto space = Workspace::create();
  const std::vector<Document> documents = orders(3);
  write_dxl(space->folder / "crm.xml", documents);
  space->run({"sync", "crm.xml"});
  DxlWriter partial(space->folder / "crm.xml");
  partial.add(documents[0]);
  partial.finish();
  for (int run = 0; run < 2; ++run) {
    const Finished kept = space->run({"sync", "crm.xml"});
    CHECK(kept.changes() == "0 0 0");
    CHECK_THAT(kept.err, Contains("kept 2 absent documents") && Contains("numberofdocuments"));
  }
  CHECK(space->run({"sync", "crm.xml", "--complete"}).changes() == "0 0 2");
}

TEST_CASE("an export that was made without profiles does not delete them") {
  const auto space = Workspace::create();
  const std::string start = "<database><databaseinfo numberofdocuments='1'/><document form='Order'/>";
  write_file(space->folder / "crm.xml", start + "<profiledocument name='Setup'/></database>");
  CHECK(space->run({"sync", "crm.xml"}).changes() == "2 0 0");
  write_file(space->folder / "crm.xml", start + "</database>");
  const Finished kept = space->run({"sync", "crm.xml"});
  CHECK(kept.changes() == "0 0 0");
  CHECK(kept.field("counts/absent_profiles_kept") == "1");
  CHECK(space->run({"sync", "crm.xml", "--complete"}).changes() == "0 0 1");
}

TEST_CASE("since prints and sets the timestamp") {
  const auto space = Workspace::create();
  write_nsf(space->folder / "crm.nsf", orders(3));
  CHECK(space->run({"since", "now"}).status == 0);
  CHECK(space->run({"sync", "crm.nsf"}).changes() == "0 0 0");
  CHECK(space->run({"since", "1990-01-01 02:00+02"}).field("since") == R"("1990-01-01T00:00:00.00Z")");
  CHECK(space->run({"sync", "crm.nsf"}).changes() == "3 0 0");
  CHECK(space->run({"since", "01/02/2024"}).status == 2);
}

TEST_CASE("S16 the tables do not depend on the time zone of the process") {
  const auto file = corpus("nsf/simple.nsf");
  if (!file) return;
  const Dialect dialect = GENERATE(Dialect::kSqlite, Dialect::kPostgresql);
  const auto east = Workspace::create(LogKind::kEmbedded, dialect);
  const auto west = Workspace::create(LogKind::kEmbedded, dialect);
  if (!east || !west) return;
  east->run({"sync", *file}, {"TZ=Pacific/Kiritimati"});
  west->run({"sync", *file}, {"TZ=America/Los_Angeles"});
  CHECK(east->live_values().at("simpledataform/85255E180065A18785255BF2006FFBAF/time_date__date") ==
        "1988-01-15");
  CHECK(east->live_values() == west->live_values());
}

TEST_CASE("durations are read as people type them") {
  using namespace std::chrono_literals;
  const auto [text, expected] = GENERATE(table<std::string, std::chrono::milliseconds>({{"100ms", 100ms},
                                                                                        {"2", 2s},
                                                                                        {"0.5", 500ms},
                                                                                        {"0", 0s},
                                                                                        {"5 Min", 5min},
                                                                                        {"1h30m", 90min},
                                                                                        {"2 days", 48h}}));
  CHECK(app::parse_duration(text) == expected);
  for (const char* wrong : {"", "-1s", "1,5s", "s", "1h30", "infs", "1 week"}) {
    CHECK_THROWS_AS(app::parse_duration(wrong), UsageError);
  }
}

}  // namespace
}  // namespace notestream::testing
