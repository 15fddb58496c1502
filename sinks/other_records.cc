#include "sinks/other_records.h"

#include <algorithm>
#include <array>
#include <map>

namespace notestream::sinks {
namespace {

Table dead_letters_table() {
  return {.name = "_notestream_dead_letters",
          .columns = {{.name = "log_id", .storage = Storage::kKey},
                      {.name = "log_partition", .storage = Storage::kInteger, .in_key = true},
                      {.name = "log_offset", .storage = Storage::kInteger, .in_key = true},
                      {.name = "record_key"},
                      {.name = "reason"},
                      {.name = "failed_at", .storage = Storage::kInstant},
                      {.name = "bytes", .storage = Storage::kBytes}}};
}

// _version is read_at as a number, so the guard of every upsert keeps the row from going back.
Table heartbeat_table() {
  return {.name = "_notestream_heartbeat",
          .columns = {{.name = "source", .storage = Storage::kKey},
                      {.name = "read_at", .storage = Storage::kInstant},
                      {.name = "since", .storage = Storage::kInstant},
                      {.name = std::string(kVersionColumn), .storage = Storage::kInteger}}};
}

// A key is any bytes, which a text column does not hold.
std::string percent_encoded(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const bool plain = c >= ' ' && c <= '~' && c != '%';
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return text;
}

}  // namespace

std::uint64_t count_dead_letters(Database& database) {
  std::uint64_t count = 0;
  database.query(fmt::format("SELECT count(*) FROM {}", database.quote_table(dead_letters_table().name)),
                 {Storage::kInteger},
                 [&count](Row row) { count = static_cast<std::uint64_t>(row[0].integer); });
  return count;
}

void OtherRecords::create_tables(Database& database) {
  database.create_table(dead_letters_table());
  database.create_table(heartbeat_table());
}

void OtherRecords::add_dead_letter(const stream::Record& record, std::string_view reason) {
  letters_.push_back({.partition = static_cast<std::int64_t>(record.partition),
                      .offset = static_cast<std::int64_t>(record.offset),
                      .key = percent_encoded(record.key),
                      .reason = std::string(reason),
                      .value = std::string(record.value)});
  bytes_ += sizeof(Letter) + letters_.back().key.size() + reason.size() + record.value.size();
}

void OtherRecords::add_heartbeat(const v1::Heartbeat& heartbeat) {
  // The mark of a resync says nothing of the source.
  if (!heartbeat.has_read_at()) return;
  const Instant read_at = instant_of(heartbeat.read_at());
  if (read_at_ && read_at < *read_at_) return;
  read_at_ = read_at;
  since_ = heartbeat.has_since() ? std::optional(instant_of(heartbeat.since())) : std::nullopt;
}

void OtherRecords::write(Database& database, const std::string& source, const std::string& log_id) const {
  write_letters(database, log_id);
  if (!read_at_) return;
  const std::array row{Value::of(source), Value::of(Time::of(*read_at_)),
                       since_ ? Value::of(Time::of(*since_)) : Value{},
                       Value::of(read_at_->time_since_epoch().count())};
  database.upsert(heartbeat_table(), {.count = 1, .at = [&row](std::size_t) { return Row(row); }});
}

void OtherRecords::write_letters(Database& database, const std::string& log_id) const {
  const Table table = dead_letters_table();
  std::map<std::int64_t, std::map<std::int64_t, const Letter*>> by_partition;
  for (const Letter& letter : letters_) by_partition[letter.partition][letter.offset] = &letter;
  std::vector<const Letter*> unknown;
  for (auto& entry : by_partition) {
    auto& by_offset = entry.second;
    // A replay meets them again.
    database.query(
        fmt::format("SELECT log_offset FROM {} WHERE log_id = {} AND log_partition = {} AND log_offset "
                    "BETWEEN {} AND {}",
                    database.quote_table(table.name), database.literal(log_id), entry.first,
                    by_offset.begin()->first, by_offset.rbegin()->first),
        {Storage::kInteger}, [&by_offset](Row row) { by_offset.erase(row[0].integer); });
    for (const auto& [offset, letter] : by_offset) unknown.push_back(letter);
  }
  if (unknown.empty()) return;
  const Value failed_at = Value::of(Time::of(now()));
  std::array<Value, 7> row;
  const auto row_at = [&](std::size_t index) {
    const Letter& letter = *unknown[index];
    row = {Value::of(log_id),
           Value::of(letter.partition),
           Value::of(letter.offset),
           letter.key.empty() ? Value{} : Value::of(letter.key),
           Value::of(letter.reason),
           failed_at,
           {.storage = Storage::kBytes,
            .text = std::string_view(letter.value).substr(0, database.limits().value_bytes)}};
    return Row(row);
  };
  database.insert(table, {.count = unknown.size(), .at = row_at});
}

}  // namespace notestream::sinks
