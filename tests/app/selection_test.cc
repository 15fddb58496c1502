#include <catch2/catch.hpp>

#include "tests/app/workspace.h"

namespace notestream::testing {
namespace {

using Catch::Contains;

std::string document(char id, const std::string& attributes, const std::string& items) {
  return fmt::format("<document {}><noteinfo unid='{}'/>{}</document>", attributes, std::string(32, id),
                     items);
}

std::string text(const std::string& name, const std::string& value) {
  return fmt::format("<item name='{}'><text>{}</text></item>", name, value);
}

Finished sync(const Workspace& space, const std::string& documents, Arguments options = {}) {
  write_file(space.folder / "names.xml", "<database>" + documents + "</database>");
  options.insert(options.begin(), {"sync", "names.xml", "--complete"});
  return space.run(options);
}

TEST_CASE("a formula that cannot be used is refused before anything is read") {
  const auto space = Workspace::create();
  const auto [formula, named] = GENERATE(table<std::string, std::string>(
      {{R"(@DbLookup(""; ""; "v"; 1; 2) = "x")", "@DbLookup"}, {"SELECT (Form = ", "column"}}));
  const Finished refused = space->run({"sync", "missing.nsf", "--select", formula});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Contains(named));
}

TEST_CASE("a formula sees a time's own zone, and attachments that are left out") {
  const auto space = Workspace::create();
  const std::string items =
      "<item name='At'><datetime>20231231T233000,00-05</datetime></item>"
      "<item name='$FILE'><object><file name='a.txt'><filedata>YQ==</filedata></file></object></item>";
  const Arguments options = {"--select", "@Year(At) = 2023 & @Attachments = 1", "--no-attachments"};
  CHECK(sync(*space, document('A', "form='Task'", items), options).changes() == "1 0 0");
  CHECK(space->sql->cell("SELECT count(*) FROM _attachments") == "0");
}

TEST_CASE("a row is nulled out when its document leaves the selection") {
  const auto space = Workspace::create();
  const Arguments options = {"--select", R"(Status = "open")", "--exclude-item", "tmp*, Cost"};
  const std::string others = text("TmpFlag", "1") + text("Cost", "2");
  CHECK(sync(*space, document('A', "form='Task'", text("Status", "open") + others), options).changes() ==
        "1 0 0");
  CHECK(space->sql->column("SELECT lower(item) FROM _notestream_columns ORDER BY 1") ==
        Cells{"form", "status"});
  CHECK(sync(*space, document('A', "form='Task'", text("Status", "done")), options).changes() == "0 0 1");
  CHECK(space->sql->column("SELECT status FROM task WHERE _deleted_at IS NOT NULL") == Cells{std::nullopt});
}

TEST_CASE("S09 a conflict has a table of its own until its mark is removed") {
  const auto space = Workspace::create(LogKind::kEmbedded, GENERATE(Dialect::kSqlite, Dialect::kPostgresql));
  if (!space) return;
  const std::string winner = document('A', "form='Task'", text("Status", "won"));
  const std::string parent = fmt::format("form='Task' response='true' parent='{}'", std::string(32, 'A'));
  const Finished first =
      sync(*space, winner + document('B', parent + " conflict='true'", text("Status", "lost")));
  CHECK(first.field("counts/conflict_documents") == "1");
  CHECK(space->sql->column("SELECT status FROM task") == Cells{"won"});
  CHECK(space->sql->rows("SELECT status, _parent_unid FROM task__conflict") ==
        std::vector<Cells>{{"lost", std::string(32, 'A')}});

  sync(*space, winner + document('B', parent, text("Status", "lost")));
  CHECK(space->sql->column("SELECT status FROM task ORDER BY _unid") == Cells{"won", "lost"});
  CHECK(space->sql->column("SELECT status FROM task__conflict WHERE _deleted_at IS NULL").empty());
}

TEST_CASE("the directory example reports user and group changes, and no hash is in its events") {
  const auto space = Workspace::create();
  const auto group = [](const std::string& member) {
    return document('B', "form='Group'", text("ListName", "Operators") + text("Members", member));
  };
  sync(*space,
       document('A', "form='Person'", text("FullName", "CN=Backup Agent") + text("HTTPPassword", "(Ghash)")) +
           group("CN=Backup Agent"));
  sync(*space, group("CN=Build Agent"));
  const std::string events = space->run({"tail"}).out;
  CHECK_THAT(events, !Contains("Ghash"));
  write_file(space->folder / "events", events);
  const Finished feed =
      Process({"sh", "-c", R"(python3 "$0" < events)", source_folder() / "docs/examples/directory_feed.py"},
              space->folder.path())
          .wait();
  CHECK(feed.out ==
        "user added: CN=Backup Agent\n"
        "group added: Operators\n  joined: CN=Backup Agent\n"
        "group changed: Operators\n  joined: CN=Build Agent\n  left: CN=Backup Agent\n"
        "user removed: CN=Backup Agent\n");
}

}  // namespace
}  // namespace notestream::testing
