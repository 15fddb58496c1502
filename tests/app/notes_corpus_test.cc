// Real notes through the double of the C API, against the same notes read from their file.

#include <catch2/catch.hpp>

#include "cdc/sources/nsf/database_file.h"
#include "tests/app/workspace.h"
#include "tests/support/domino/load.h"
#include "tests/support/domino/notes_front.h"

namespace notestream::testing {
namespace {

using Values = std::map<std::string, std::string>;

// The tables of forms, which hold the MIME too, and those of attachments and unavailable items.
Values tables_of(const Workspace& workspace) {
  Values values = workspace.live_values();
  for (const std::string table : {"_attachments", "_unavailable_items"}) {
    for (const std::string& column : workspace.sql->columns(table)) {
      if (column == "_version") continue;
      for (const Cells& row :
           workspace.sql->rows(fmt::format("SELECT _unid, _position, {} FROM {}", column, table))) {
        if (row[2]) values[fmt::format("{}/{}/{}/{}", table, *row[0], *row[1], column)] = *row[2];
      }
    }
  }
  return values;
}

// The first few, as whole tables are too long to print.
std::vector<std::string> differences(const Values& expected, const Values& actual) {
  Values both = expected;
  both.insert(actual.begin(), actual.end());
  const auto cell = [](const Values& values, const std::string& key) {
    return values.contains(key) ? Cell(values.at(key)) : std::nullopt;
  };
  std::vector<std::string> found;
  for (const auto& [key, value] : both) {
    const Cell left = cell(expected, key);
    const Cell right = cell(actual, key);
    if (left == right || found.size() == 5) continue;
    found.push_back(
        fmt::format("{}: {:.80} became {:.80}", key, left.value_or("NULL"), right.value_or("NULL")));
  }
  return found;
}

// Readers items would hide documents that the file shows.
void name_as_reader(Domino& domino) {
  for (const auto& [unid, stored] : domino.database.notes) {
    for (const Item& item : stored.document.items()) {
      if (item.readers()) domino.roles.insert(item.texts().begin(), item.texts().end());
    }
  }
}

TEST_CASE("every real database gives the same tables through the C API as from its file") {
  const auto files = corpus("nsf");
  if (!files) return;
  int compared = 0;
  std::size_t attachments = 0;
  std::size_t mime_values = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*files)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() || name.ends_with(".tsv")) continue;
    if (name == "apisupp.nsf" || name == "empty-01.nsf") continue;  // They cannot be read.
    if (name.starts_with("apiug-") && name != "apiug-01.nsf") continue;
    if (cdc::nsf::DatabaseFile::open(entry.path())->header().left_open) continue;
    CAPTURE(name);
    const auto from_file = Workspace::create();
    const Finished read = from_file->run({"sync", entry.path()});
    REQUIRE(read.status == 0);

    Domino domino;
    load_database(domino.database, entry.path());
    name_as_reader(domino);
    const NotesFront front(domino);
    Arguments sync = front.arguments();
    sync.insert(sync.begin(), "sync");
    const auto from_server = Workspace::create();
    const Finished served = from_server->run(sync, front.environment());
    CAPTURE(served.err);
    REQUIRE(served.status == 0);
    CHECK(served.changes() == read.changes());
    const Values expected = tables_of(*from_file);
    CHECK(differences(expected, tables_of(*from_server)) == std::vector<std::string>{});
    for (const auto& [key, value] : expected) {
      if (key.starts_with("_attachments/") && key.ends_with("/content")) ++attachments;
      if (key.ends_with("__mime")) ++mime_values;
    }
    CHECK(from_server->run(sync, front.environment()).changes() == "0 0 0");
    CHECK(front.misuses() == std::vector<std::string>{});
    CHECK(front.leaked_handles() == 0);
    ++compared;
  }
  CHECK(compared >= 25);
  CHECK(attachments > 0);
  CHECK(mime_values > 0);
}

}  // namespace
}  // namespace notestream::testing
