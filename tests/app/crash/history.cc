#include "tests/app/crash/history.h"

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <thread>

#include "stream/event_reader.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/nsf_writer.h"

namespace notestream::testing {
namespace {

constexpr std::array kForms{"order", "invoice", "ticket"};
// Notes leaves a note in its bucket when others come and go.
constexpr std::size_t kNotesInBucket = 16;

using Values = std::map<std::string, std::string>;  // By column, without the NULLs.

// The rules of docs/tables.md, as far as the sample documents need them.
std::string column_of(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.starts_with('$') ? "sys_" + name.substr(1) : name;
}

std::string cell_of(const Item& item) {
  const bool list =
      item.type() == Item::TEXT_LIST || item.type() == Item::NUMBER_LIST || item.type() == Item::TIME_LIST;
  const char* const quote = list ? "\"" : "";
  std::string cell;
  for (const auto& text : item.texts()) cell.append(quote).append(text).append(quote) += ',';
  for (const auto& time : item.times()) cell.append(quote).append(time).append(quote) += ',';
  for (const double number : item.numbers()) cell += fmt::format("{},", number);
  cell.pop_back();
  return list ? '[' + cell + ']' : cell;
}

// Empty when the row has the document's values and no others.
std::string row_difference(Values row, const Document& document) {
  for (const Item& item : document.items()) {
    const auto found = row.extract(column_of(item.name()));
    const std::string cell = found ? found.mapped() : "NULL";
    if (cell != cell_of(item)) return fmt::format("{} is {}, not {}", item.name(), cell, cell_of(item));
  }
  return row.empty() ? "" : row.begin()->first + " is not NULL";
}

}  // namespace

EditedDatabase::EditedDatabase(std::uint32_t seed, std::size_t documents)
    : random_(seed), samples_(seed), time_(std::chrono::sys_days(std::chrono::year(2024) / 1 / 1)) {
  while (notes_.size() < documents) create();
}

void EditedDatabase::create() {
  numbers_[samples_.unid(notes_.size()).text()] = notes_.size();
  notes_.push_back({.saved = time_, .form = random_() % kForms.size()});
}

EditedDatabase::Note& EditedDatabase::save_any() {
  for (;;) {
    Note& note = notes_[random_() % notes_.size()];
    if (note.state != State::kLive) continue;
    ++note.revision;
    note.saved = time_;
    return note;
  }
}

void EditedDatabase::edit(double share) {
  time_ += std::chrono::minutes(1);
  for (Note& note : notes_) {
    if (note.state != State::kLive || random_() % 10'000 >= static_cast<unsigned>(share * 10'000)) continue;
    ++note.revision;
    note.saved = time_;
  }
  Note& moved = save_any();
  moved.form = (moved.form + 1) % kForms.size();
  save_any().state = State::kStub;
  create();
  // Not always, since it forces a full comparison, which would hide what a poll had missed.
  if (random_() % 4 == 0) {
    save_any().state = State::kVanished;
    create();
  }
}

Document EditedDatabase::document(std::size_t number) const {
  const Note& note = notes_[number];
  Document document = samples_.make(number, note.revision);
  set_timestamp(*document.mutable_modified(), note.saved);
  document.mutable_place()->set_form(kForms.at(note.form));
  for (Item& item : *document.mutable_items()) {
    if (item.name() == "Form") item.set_texts(0, kForms.at(note.form));
  }
  return document;
}

void EditedDatabase::write(const std::filesystem::path& file) const {
  if (file.extension() == ".xml") {
    std::vector<Document> documents;
    for (std::size_t i = 0; i < notes_.size(); ++i) {
      if (notes_[i].state == State::kLive) documents.push_back(document(i));
    }
    write_dxl(file, documents);
    return;
  }
  NsfWriter writer(file, {.time = time_});
  for (std::size_t i = 0; i < notes_.size(); ++i) {
    if (i > 0 && i % kNotesInBucket == 0) writer.end_bucket();
    if (notes_[i].state == State::kLive) writer.add(document(i), notes_[i].saved);
    if (notes_[i].state == State::kStub) writer.add_stub(document(i), notes_[i].saved);
  }
  writer.finish();
}

void EditedDatabase::publish(const std::filesystem::path& file) const {
  const auto next = file.parent_path() / ("next" + file.extension().string());
  write(next);
  std::filesystem::rename(next, file);
}

bool EditedDatabase::was_deleted(const std::string& unid) const {
  const auto found = numbers_.find(unid);
  return found != numbers_.end() && notes_[found->second].state != State::kLive;
}

std::string EditedDatabase::difference(SqlTarget& sql) const {
  std::vector<bool> seen(notes_.size());
  for (const std::string& table : sql.tables()) {
    std::vector<std::string> columns = sql.columns(table);
    std::erase_if(columns, [](const std::string& column) { return column.starts_with('_'); });
    std::string list = "_unid, _deleted_at";
    for (const std::string& column : columns) list += fmt::format(", \"{}\"", column);
    for (const Cells& row : sql.rows(fmt::format("SELECT {} FROM \"{}\"", list, table))) {
      const std::string unid = row[0].value_or("");
      const auto known = numbers_.find(unid);
      if (known == numbers_.end()) return fmt::format("{} in {} never existed", unid, table);
      const Note& note = notes_[known->second];
      const bool belongs = note.state == State::kLive && kForms.at(note.form) == table;
      if (belongs == row[1].has_value())
        return fmt::format("{} in {} is wrongly {}", unid, table, belongs ? "deleted" : "live");
      Values values;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (const Cell& cell = row[i + 2]) values[columns[i]] = *cell;
      }
      const std::string wrong =
          row_difference(std::move(values), belongs ? document(known->second) : Document());
      if (!wrong.empty()) return fmt::format("{} in {}: {}", unid, table, wrong);
      if (belongs) seen[known->second] = true;
    }
  }
  for (const auto& [unid, number] : numbers_) {
    if (notes_[number].state == State::kLive && !seen[number]) return unid + " is missing";
  }
  return {};
}

LogAudit::LogAudit(const Workspace& space)
    : options_{.source = space.sql->source(), .folder = state_of(space) / "log", .brokers = space.brokers} {}

void LogAudit::check(const EditedDatabase& database) {
  const Task task;
  const auto log = stream::open_log(options_);
  const auto records = log->reader(next_, task);
  stream::EventReader reader(*records);
  Event event;
  while (const auto entry = reader.next(event)) {
    using Kind = stream::EventReader::Entry::Kind;
    if (entry->kind == Kind::kUndecodable) throw Error("a record is torn: {}", entry->problem);
    if (entry->kind != Kind::kChange) continue;
    ++events_;
    const std::string& unid = event.document().unid();
    if (event.operation() == v1::DELETE) {
      if (!database.was_deleted(unid)) throw Error("the deletion of {} is invented", unid);
      deleted_.emplace(unid, event.version());
    } else if (const auto found = deleted_.find(unid);
               found != deleted_.end() && found->second < event.version()) {
      throw Error("{} was deleted while it lived", unid);
    }
  }
  next_ = reader.bookmark();
}

std::filesystem::path state_of(const Workspace& space) {
  return space.folder / ".notestream" / space.sql->source();
}

void require_delivered(const Workspace& space, const EditedDatabase& database) {
  REQUIRE(database.difference(*space.sql) == "");
  REQUIRE_NOTHROW(LogAudit(space).check(database));
}

void require_sync(const Workspace& space, const EditedDatabase& database, const std::string& file) {
  const Finished sync = space.run({"sync", file});
  CAPTURE(sync.err);
  REQUIRE(sync.status == 0);
  require_delivered(space, database);
}

std::string lasting_difference(const Workspace& space, const EditedDatabase& database) {
  std::string difference;
  eventually(
      [&] {
        // A comparison takes the processor from the program that it waits for.
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
        difference = database.difference(*space.sql);
        return difference.empty();
      },
      std::chrono::minutes(2));
  return difference;
}

}  // namespace notestream::testing
