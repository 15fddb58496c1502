#pragma once

#include <catch2/catch.hpp>

#include "tests/app/workspace.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/sample_documents.h"

// Runs the rest of the test once for each pairing of log and database, with `space` as its workspace.
#define EVERY_PIPELINE()                                                    \
  const LogKind log_kind = GENERATE(LogKind::kEmbedded, LogKind::kKafka);   \
  const Dialect dialect = GENERATE(Dialect::kSqlite, Dialect::kPostgresql); \
  CAPTURE(log_kind, dialect);                                               \
  const auto space = Workspace::create(log_kind, dialect);                  \
  if (!space) return

namespace notestream::testing {

// An export of the sample orders `first` to `end` - 1.
inline void export_orders(const Workspace& space, std::uint64_t first, std::uint64_t end,
                          std::uint32_t revision = 0) {
  const SampleDocuments samples(1, 1);
  DxlWriter writer(space.folder / "next", {.number_of_documents = end - first});
  for (std::uint64_t number = first; number < end; ++number) writer.add(samples.make(number, revision));
  writer.finish();
  std::filesystem::rename(space.folder / "next", space.folder / "crm.xml");
}

inline Cell live_orders(const Workspace& space) {
  if (space.sql->tables().empty()) return "0";
  return space.sql->cell(R"(SELECT count(*) FROM "order" WHERE _deleted_at IS NULL)");
}

inline std::map<std::string, std::string> fresh_values(const std::filesystem::path& source, Dialect dialect) {
  const auto fresh = Workspace::create(LogKind::kEmbedded, dialect);
  REQUIRE(fresh->run({"sync", source}).status == 0);
  return fresh->live_values();
}

}  // namespace notestream::testing
