// Real databases behind the REST double give the tables of their files, but for what docs/rest-api.md lists.

#include <catch2/catch.hpp>

#include "tests/app/workspace.h"
#include "tests/support/domino/load.h"
#include "tests/support/domino/rest_front.h"

namespace notestream::testing {
namespace {

using Values = std::map<std::string, std::string>;

// Without white space and the names of attachments, which HTML shows where rich text has an icon.
std::string bare_words(std::string text, const Document& document) {
  const auto erase = [&text](std::string_view part) {
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
  };
  for (const Attachment& file : document.attachments()) {
    if (!file.name().empty()) erase(file.name());
  }
  erase("\u00A0");
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return text;
}

// Of text in which each point starts the hundredths of a time.
std::string without_trailing_zeros(std::string text) {
  for (std::size_t at = 0; (at = text.find('.', at)) != std::string::npos; ++at) {
    if (text.compare(at, 3, ".00") == 0) {
      text.erase(at, 3);
    } else if (text.at(at + 2) == '0') {
      text.erase(at + 2, 1);
    }
  }
  return text;
}

// Turns the file's values into those that the API should give, and evens out what is left open in both.
void apply_documented_differences(const NotesModel& model, SqlTarget& file, Values& expected,
                                  Values& actual) {
  for (const std::string& table : file.tables()) {
    const std::vector<Cells> columns = file.rows(
        fmt::format("SELECT item, column_name FROM _notestream_columns WHERE table_name = '{}'", table));
    for (const Cell& unid : file.column(fmt::format("SELECT _unid FROM \"{}\"", table))) {
      const std::string row = fmt::format("{}/{}/", table, unid.value_or(""));
      const Document& document = model.notes.at(Unid::parse(unid.value_or("")).value_or(Unid())).document;
      expected.try_emplace(row + "_readers", "[]");
      for (const Cells& column : columns) {
        const std::string key = row + column[1].value_or("");
        const Item* item = find_item(document, column[0].value_or(""));
        if (item == nullptr || !expected.contains(key)) continue;
        if (item->type() == Item::REFERENCE) {
          expected.erase(key);
        } else if (item->type() == Item::RICH_TEXT && !key.ends_with("__mime")) {
          expected[key] = bare_words(expected[key], document);
          actual[key] = bare_words(actual[key], document);
        } else if (item->time_ranges_size() > 0 ||
                   (item->times_size() > 0 && item->times(0).find(':') == 2)) {
          expected[key] = without_trailing_zeros(expected[key]);
        }
      }
    }
  }
}

std::vector<Cells> attachments(SqlTarget& sql) {
  if (sql.rows("SELECT 1 FROM sqlite_master WHERE name = '_attachments'").empty()) return {};
  return sql.rows("SELECT _unid, name, size, sha256, hex(content) FROM _attachments ORDER BY 1, 2");
}

TEST_CASE("a real database gives through REST the tables of its file, but for the documented differences") {
  const auto files = corpus("nsf");
  if (!files) return;
  for (const auto& entry : std::filesystem::directory_iterator(*files)) {
    const std::string name = entry.path().filename();
    // These two cannot be read, and one version of the guide stands for all.
    if (entry.is_directory() || name.ends_with(".tsv") || name == "apisupp.nsf" || name == "empty-01.nsf")
      continue;
    if (name.starts_with("apiug-") && name != "apiug-01.nsf") continue;
    CAPTURE(name);
    Domino domino;
    load_database(domino.database, entry.path());
    for (const auto& [unid, stored] : domino.database.notes) {
      for (const Item& item : stored.document.items()) {
        if (item.readers()) domino.roles.insert(item.texts().begin(), item.texts().end());
      }
    }
    const RestFront front(domino);
    const auto file = Workspace::create();
    const auto rest = Workspace::create();
    REQUIRE(file->run({"sync", entry.path()}).status == 0);
    Arguments arguments = front.arguments();
    arguments.insert(arguments.begin(), "sync");
    const Finished sync = rest->run(arguments, front.environment());
    CAPTURE(sync.err);
    REQUIRE(sync.status == 0);

    Values expected = file->live_values();
    Values actual = rest->live_values();
    apply_documented_differences(domino.database, *file->sql, expected, actual);
    std::vector<std::pair<std::string, std::string>> differences;
    std::ranges::set_symmetric_difference(expected, actual, std::back_inserter(differences));
    differences.resize(std::min<std::size_t>(differences.size(), 4));
    for (const auto& [key, value] : differences) FAIL_CHECK(key << " is on one side only: " << value);
    CHECK((attachments(*file->sql) == attachments(*rest->sql)));
    CHECK(rest->run(arguments, front.environment()).changes() == "0 0 0");
  }
}

}  // namespace
}  // namespace notestream::testing
