#include "app/reports/export.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "app/reports/file_names.h"
#include "cdc/notes/mime.h"
#include "proto/text.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/environment.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/program.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using Files = std::map<std::string, std::string>;

const std::string kUnid(32, 'A');

Item& add_text(Document& document, const std::string& name, const std::string& value) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.add_texts(value);
  return item;
}

Document memo(const std::string& subject, char digit = 'A') {
  Document document;
  document.set_unid(std::string(32, digit));
  document.mutable_place()->set_form("Memo");
  document.mutable_created()->set_seconds(1'600'000'000);
  add_text(document, "Subject", subject);
  return document;
}

Attachment& attach(Document& document, const std::string& name, const std::string& content) {
  Attachment& attachment = *document.add_attachments();
  attachment.set_name(name);
  attachment.set_content(content);
  return attachment;
}

Files files_in(const fs::path& folder) {
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (fs::is_regular_file(entry.symlink_status()))
      files[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return files;
}

app::Exported write(decltype(app::export_eml) format, const Document& document, const fs::path& path) {
  app::OutputFolder folder(path);
  app::Exported exported;
  format(document, folder, exported);
  return exported;
}

std::string message_of(const Document& document) {
  const TempFolder folder;
  write(app::export_eml, document, folder.path());
  CHECK(write(app::export_eml, document, folder.path()).already_there == 1);
  return files_in(folder.path()).begin()->second;
}

Files headers_of(const std::string& message) {
  Files headers;
  for (const notes::MailHeader& header : notes::mail_headers(message))
    headers[header.item_name] += header.text;
  for (auto& [name, text] : headers) std::ranges::replace(text, '\t', ' ');  // Where it was folded.
  return headers;
}

Finished run(const TempFolder& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"export", "--json"});
  return Process(program(arguments), folder.path()).wait();
}

TEST_CASE("Any name becomes one short, ordinary file name") {
  const auto [name, safe] = GENERATE(
      table<std::string, std::string>({{"Größe 1.pdf", "Größe 1.pdf"},
                                       {"../../x", "_.._.._x"},
                                       {"..", "_"},
                                       {"", "_"},
                                       {"C:\\a\\b.txt. ", "C__a_b.txt"},
                                       {"con .tar.gz", "_con .tar.gz"},
                                       {"COM²", "_COM²"},
                                       {"a\r\nb?", "a  b_"},
                                       {std::string(300, 'x') + ".pdf", std::string(116, 'x') + ".pdf"}}));
  CHECK(app::safe_file_name(name) == safe);
}

TEST_CASE("Random names never share a file or leave their folder") {
  const std::vector<std::string> pieces{"a",
                                        "A",
                                        ".",
                                        "..",
                                        "/",
                                        "\\",
                                        " ",
                                        "é",
                                        "e\u0301",
                                        "\xFF",
                                        "nul",
                                        std::string(1, '\0'),
                                        std::string(115, 'x'),
                                        "語"};
  std::mt19937 random(1);
  Document document = memo("");
  for (int i = 0; i < 300; ++i) {
    std::string name;
    for (auto count = random() % 5; count > 0; --count) name += pieces[random() % pieces.size()];
    attach(document, name, std::to_string(i % 7));
  }
  const TempFolder folder;
  CHECK(write(app::export_files, document, folder / "out").written == 300);
  CHECK(write(app::export_files, document, folder / "out").already_there == 300);
  std::set<std::string> folded;
  for (const auto& [path, content] : files_in(folder.path())) {
    const std::string name = fs::path(path).filename();
    CHECK(fs::path(path).parent_path() == "out/" + kUnid);
    CHECK(
        (name.size() <= 120 && !name.ends_with('.') && !name.ends_with(' ') && app::one_line(name) == name));
    folded.insert(fold_name(name));
  }
  CHECK(folded.size() == 300);
}

TEST_CASE("An export overwrites nothing and follows no link") {
  const TempFolder folder;
  const fs::path own = folder / "out" / kUnid;
  fs::create_directories(own);
  fs::create_directory(folder / "elsewhere");
  write_file(own / "OFFER.txt", "mine");
  fs::create_symlink(folder / "elsewhere/target", own / "link");
  fs::create_directory_symlink(folder / "elsewhere", folder / "out" / std::string(32, 'B'));
  for (const char digit : {'A', 'B'}) {
    Document document = memo("", digit);
    attach(document, "offer.txt", "new");
    attach(document, "link", "");
    attach(document, "lost", "").set_unavailable(v1::EXTERNAL);
    write(app::export_files, document, folder / "out");
  }
  const std::string other = std::string(32, 'B') + " (2)";
  CHECK(files_in(folder / "out") == Files{{kUnid + "/OFFER.txt", "mine"},
                                          {kUnid + "/offer (2).txt", "new"},
                                          {kUnid + "/link (2)", ""},
                                          {other + "/offer.txt", "new"},
                                          {other + "/link", ""}});
  CHECK(fs::is_empty(folder / "elsewhere"));
  CHECK(fs::status(folder / "out" / other).permissions() == fs::perms::owner_all);
  CHECK(fs::status(own / "link (2)").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("A message has the usual headers, and no text can add one") {
  Document document = memo("Grüße\r\nBcc: x@example.com");
  add_text(document, "From", "CN=Sales/O=Acme");
  add_text(document, "SendTo", "Support <support@example.com>").add_texts("Audit Team/Acme@Acme");
  add_text(document, "CopyTo", "=?utf-8?q?a=0D=0AX-Forged=3A_1?= <a@example.com>");
  add_text(document, "$MessageID", "<a@b>\nX-Forged: 1");
  CHECK(
      headers_of(message_of(document)) ==
      Files{{"From", "Sales/Acme <sales.acme@notes.invalid>"},
            {"SendTo",
             "Support <support@example.com>, \"Audit Team/Acme@Acme\" <audit.team.acme.acme@notes.invalid>"},
            {"CopyTo", "\"a  X-Forged: 1\" <a@example.com>"},
            {"Subject", "Grüße  Bcc: x@example.com"},
            {"PostedDate", "Sun, 13 Sep 2020 12:26:40 +0000"},
            {"$MessageID", '<' + kUnid + "@notes.invalid>"}});
}

TEST_CASE("A message holds every rich text, item and attachment once") {
  Document document = memo("Offer");
  const auto add_rich = [&document](const std::string& name, const std::string& mime) {
    Item& item = add_text(document, name, "");
    item.set_type(Item::RICH_TEXT);
    item.set_mime(mime);
  };
  add_rich("Notes", "Content-Type: text/html\r\n\r\n<p>second</p>");
  add_rich("Body",
           "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nfirst\r\n--b\r\nContent-Disposition: "
           "attachment; "
           "filename=held.txt\r\nContent-Transfer-Encoding: base64\r\n\r\nYWJj\r\n--b--\r\n");
  add_text(document, "Remark", "<b>1 & 2</b>");
  attach(document, "held.txt", "abc")
      .set_sha256("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  attach(document, "own.bin", std::string("\0\n\xFF", 3));
  attach(document, "lost.pdf", "").set_unavailable(v1::EXTERNAL);
  const std::string message = message_of(document);
  std::string text;
  notes::append_mime_text(text, message);
  CHECK_THAT(text, Catch::StartsWith("first\nsecond") && Contains("<b>1 & 2</b>") &&
                       Contains("lost.pdf, 0 bytes, unavailable (external)"));
  CHECK(message.find("YWJj") == message.rfind("YWJj"));
  CHECK_THAT(message, Contains("YWJj") && Contains("filename=own.bin") && Contains("AAr/") &&
                          !Contains("filename=lost"));
}

TEST_CASE("A profile is written as text, and no other document") {
  const TempFolder folder;
  Document document = memo("two\nlines");
  CHECK(write(app::export_profile, document, folder.path()).written == 0);
  document.mutable_place()->set_kind(Place::PROFILE);
  document.set_profile_key("EU/Sales");
  write(app::export_profile, document, folder.path());
  CHECK(files_in(folder.path()) == Files{{"Memo EU_Sales " + kUnid + ".txt",
                                          "UNID: " + kUnid +
                                              "\nProfile: Memo\nProfile key: EU/Sales\nCreated: "
                                              "2020-09-13T12:26:40.00Z\n\nSubject: two\n    lines\n"}});
}

TEST_CASE("export writes the selected documents, and leaves nothing else") {
  const TempFolder folder;
  std::vector documents{memo("Offer"), memo("Other", 'B')};
  for (Document& document : documents) document.mutable_items(0)->set_summary(true);
  write_dxl(folder / "crm.dxl", documents);
  const Finished finished =
      run(folder, {"crm.dxl", "--format", "eml", "--out", "out", "--select", "Subject = \"Offer\""});
  CHECK(finished.status == 0);
  CHECK(finished.field("written") == "1");
  CHECK(fs::exists(folder / ("out/Offer " + kUnid + ".eml")));
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("export names an unreadable document, and writes the others") {
  const TempFolder folder;
  const Document broken = memo("Broken", 'B');
  NsfWriter writer(folder / "crm.nsf");
  for (const Document& document : {broken, memo("Offer")}) writer.add(document, now());
  writer.finish();
  // The header of the record that holds the subject.
  std::string bytes = read_file(folder / "crm.nsf");
  write_file(folder / "crm.nsf", bytes.replace(bytes.find("Broken") - 68, 68, 68, '\0'));
  const Finished finished = run(folder, {"crm.nsf", "--format", "eml", "--out", "out"});
  CHECK(finished.status == 1);
  CHECK(finished.field("failed") + finished.field("written") == "11");
  CHECK_THAT(finished.err, Contains(broken.unid()));
}

TEST_CASE("export creates nothing from bad input") {
  const TempFolder folder;
  write_dxl(folder / "crm.dxl", std::vector{memo("Offer"), memo("Other", 'B')});
  const std::string dxl = read_file(folder / "crm.dxl");
  write_file(folder / "cut.dxl", dxl.substr(0, dxl.size() - 40));
  write_file(folder / "junk.nsf", "junk");
  for (const char* source : {"junk.nsf", "absent.nsf", "cut.dxl"}) {
    CHECK(run(folder, {source, "--format", "eml", "--out", "out"}).status == 1);
  }
  CHECK(run(folder, {"crm.dxl", "--format", "eml", "--out", "junk.nsf"}).status == 1);
  CHECK(run(folder, {"crm.dxl", "--format", "pdf", "--out", "out"}).status == 2);
  CHECK(run(folder, {"crm.dxl", "--format", "eml", "--out", "out", "--select", "("}).status == 2);
  CHECK(run(folder, {"crm.dxl", "--format", "eml"}).status == 2);
  CHECK(run(folder, {"crm.dxl", "--out", "out"}).status == 2);
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 3);
}

}  // namespace
}  // namespace notestream::testing
