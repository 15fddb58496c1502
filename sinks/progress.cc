#include "sinks/progress.h"

#include <xxhash.h>

#include <optional>
#include <random>

namespace notestream::sinks {
namespace {

constexpr const char* kSource = "_notestream_source";
constexpr const char* kOffsets = "_notestream_offsets";

std::optional<stream::Bookmark::Next> next_in(const stream::Bookmark& bookmark, stream::Partition partition) {
  const auto found = bookmark.partitions.find(partition);
  return found == bookmark.partitions.end() ? std::nullopt : std::optional(found->second);
}

// On its own, since a newer format may have other columns.
void check_format(Database& database) {
  std::int64_t format = 0;
  database.query("SELECT format FROM " + database.quote_table(kSource), {Storage::kInteger},
                 [&format](Row row) { format = row[0].integer; });
  if (format > kTablesFormat) {
    throw Error("the tables have format {}, and this notestream writes format {}: upgrade it", format,
                kTablesFormat);
  }
  if (format != kTablesFormat) throw Error("{} is damaged: restore it, or use a new target", kSource);
}

}  // namespace

bool has_progress(Database& database) { return database.name_taken(kSource); }

void create_progress(Database& database, const std::string& source) {
  database.create_table({.name = kSource,
                         .columns = {{.name = "format", .storage = Storage::kInteger},
                                     {.name = "source"},
                                     {.name = "replica_id"},
                                     {.name = "log_id"},
                                     {.name = "catalog_version", .storage = Storage::kInteger},
                                     {.name = "target_id", .storage = Storage::kInteger}}});
  database.create_table({.name = kOffsets,
                         .columns = {{.name = "log_partition", .storage = Storage::kInteger},
                                     {.name = "next_offset", .storage = Storage::kInteger},
                                     {.name = "history"}}});
  std::random_device random;
  database.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, '', '', 0, {})", database.quote_table(kSource),
                               kTablesFormat, database.literal(source),
                               std::uniform_int_distribution<std::int64_t>()(random)));
}

// A copy of the tables has the random number too, and must not share a log with the original.
std::string read_target_id(Database& database) {
  XXH64_hash_t seed = 0;
  database.query("SELECT target_id FROM " + database.quote_table(kSource), {Storage::kInteger},
                 [&seed](Row row) { seed = static_cast<XXH64_hash_t>(row[0].integer); });
  const std::string storage = database.storage_id(kSource);
  return fmt::format("{:016x}", XXH64(storage.data(), storage.size(), seed));
}

Progress read_progress(Database& database, const std::string& source) {
  check_format(database);
  Progress progress;
  const auto read_source = [&](Row row) {
    if (row[0].text != source) {
      throw Error("the target holds the tables of the source '{}', not '{}': give each source its own",
                  row[0].text, source);
    }
    progress.replica_id = row[1].text;
    progress.bookmark.log_id = row[2].text;
    progress.catalog_version = row[3].integer;
  };
  database.query("SELECT source, replica_id, log_id, catalog_version FROM " + database.quote_table(kSource),
                 {Storage::kText, Storage::kText, Storage::kText, Storage::kInteger}, read_source);
  const auto read_offset = [&progress](Row row) {
    progress.bookmark.partitions[static_cast<stream::Partition>(row[0].integer)] = {
        .offset = stream::Offset{row[1].integer}, .history = std::string(row[2].text)};
  };
  database.query("SELECT log_partition, next_offset, history FROM " + database.quote_table(kOffsets),
                 {Storage::kInteger, Storage::kInteger, Storage::kText}, read_offset);
  return progress;
}

void raise_catalog_version(Database& database) {
  database.execute(
      fmt::format("UPDATE {} SET catalog_version = catalog_version + 1", database.quote_table(kSource)));
}

void write_progress(Database& database, const Progress& stored, const Progress& next) {
  if (next.replica_id != stored.replica_id || next.bookmark.log_id != stored.bookmark.log_id ||
      next.catalog_version != stored.catalog_version) {
    database.execute(fmt::format("UPDATE {} SET replica_id = {}, log_id = {}, catalog_version = {}",
                                 database.quote_table(kSource), database.literal(next.replica_id),
                                 database.literal(next.bookmark.log_id), next.catalog_version));
  }
  const std::string offsets = database.quote_table(kOffsets);
  for (const auto& [partition, position] : stored.bookmark.partitions) {
    if (next.bookmark.partitions.contains(partition)) continue;
    database.execute(
        fmt::format("DELETE FROM {} WHERE log_partition = {}", offsets, static_cast<int>(partition)));
  }
  for (const auto& [partition, position] : next.bookmark.partitions) {
    const auto before = next_in(stored.bookmark, partition);
    if (before == position) continue;
    const char* const sql = before
                                ? "UPDATE {0} SET next_offset = {2}, history = {3} WHERE log_partition = {1}"
                                : "INSERT INTO {0} VALUES ({1}, {2}, {3})";
    database.execute(fmt::format(fmt::runtime(sql), offsets, static_cast<int>(partition),
                                 static_cast<std::int64_t>(position.offset),
                                 database.literal(position.history)));
  }
}

stream::Bookmark advance(stream::Bookmark stored, const stream::Bookmark& from, const stream::Bookmark& to) {
  bool as_expected = stored.log_id == from.log_id || (from.log_id.empty() && stored.log_id == to.log_id);
  stored.log_id = to.log_id;
  for (const auto& [partition, position] : to.partitions) {
    const auto expected = next_in(from, partition);
    if (expected == position) continue;
    as_expected = as_expected && next_in(stored, partition) == expected;
    stored.partitions[partition] = position;
  }
  if (!as_expected) throw Contention("another sink has written to the same tables meanwhile");
  return stored;
}

}  // namespace notestream::sinks
