#pragma once

#include <cstdint>
#include <vector>

#include "proto/event.h"
#include "sinks/database.h"

namespace notestream::sinks {

// The columns that every table of documents starts with, by position. Only profiles have the last.
enum SystemColumn : std::uint8_t {
  kUnid,
  kCreated,
  kModified,
  kDeletedAt,
  kVersion,
  kParentUnid,
  kReaders,
  kProfileKey,
  kSystemColumns,
};

inline std::vector<Column> system_columns(Place::Kind kind) {
  std::vector<Column> columns{{.name = "_unid", .storage = Storage::kKey},
                              {.name = "_created", .storage = Storage::kInstant},
                              {.name = "_modified", .storage = Storage::kInstant},
                              {.name = "_deleted_at", .storage = Storage::kInstant},
                              {.name = std::string(kVersionColumn), .storage = Storage::kInteger},
                              {.name = "_parent_unid", .storage = Storage::kText},
                              {.name = "_readers", .storage = Storage::kJson}};
  if (kind == Place::PROFILE) columns.push_back({.name = "_profile_key", .storage = Storage::kText});
  return columns;
}

// The documents that OnDelete::kDelete and kKeep have removed from each table. Without it, an older event
// that came later would bring one back.
inline Table deletions_table() {
  return {.name = "_notestream_deletions",
          .columns = {{.name = "_unid", .storage = Storage::kKey},
                      {.name = "table_name", .storage = Storage::kKey},
                      {.name = std::string(kVersionColumn), .storage = Storage::kInteger},
                      {.name = "_deleted_at", .storage = Storage::kInstant}}};
}

// Where each document is that has been in more than one place. Once it is deleted, its rows all look alike.
inline Table moves_table() {
  return {.name = "_notestream_moves",
          .columns = {{.name = "_unid", .storage = Storage::kKey},
                      {.name = std::string(kVersionColumn), .storage = Storage::kInteger},
                      {.name = "table_name"}}};
}

// A table with any number of rows for a document, all from one event.
inline Table parts_table(std::string name, std::initializer_list<Column> columns) {
  Table table{.name = std::move(name),
              .columns = {{.name = "_unid", .storage = Storage::kKey},
                          {.name = "_position", .storage = Storage::kInteger, .in_key = true},
                          {.name = std::string(kVersionColumn), .storage = Storage::kInteger}}};
  table.columns.insert(table.columns.end(), columns);
  return table;
}

inline Table attachments_table() {
  return parts_table("_attachments", {{.name = "name"},
                                      {.name = "unavailable"},
                                      {.name = "size", .storage = Storage::kInteger},
                                      {.name = "sha256"},
                                      {.name = "content", .storage = Storage::kBytes}});
}

inline Table unavailable_items_table() {
  return parts_table("_unavailable_items", {{.name = "item"}, {.name = "reason"}});
}

}  // namespace notestream::sinks
