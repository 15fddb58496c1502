#include "sinks/batch_writer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "sinks/document_parts.h"
#include "sinks/fitting.h"
#include "sinks/key_lists.h"
#include "sinks/progress.h"
#include "sinks/system_columns.h"
#include "sinks/table_rows.h"

namespace notestream::sinks {
namespace {

using Changes = std::span<const Batch::Change>;

void write_rows(Database& database, const Batch& batch, TableRows& rows, Changes changes, Tally& tally) {
  if (changes.empty()) return;
  // A dialect may ask for a row more than once.
  std::vector<std::uint16_t> misfits(changes.size());
  const auto row_at = [&](std::size_t index) {
    batch.prefetch_after(changes, index);
    const Row row = rows.row_of(changes[index]);
    misfits[index] = rows.misfits();
    return row;
  };
  database.upsert(rows.table(),
                  {.count = changes.size(), .at = row_at, .likely_new = changes.front().likely_new});
  tally.add(kMisfits, std::accumulate(misfits.begin(), misfits.end(), std::uint64_t{0}));
}

void record_removals(Database& database, const Batch& batch, Changes removals, const Layout& layout) {
  if (removals.empty()) return;
  std::string unid;
  std::array<Value, 4> row;
  const auto row_at = [&](std::size_t index) {
    const Batch::Change& change = removals[index];
    change.unid.assign_text(unid);
    const Value deleted_at =
        batch.value(*std::ranges::find(batch.cells(change), kDeletedAt, &Batch::Cell::slot));
    row = {Value::of(unid), Value::of(layout.tables.front()), Value::of(change.version), deleted_at};
    return Row(row);
  };
  database.upsert(deletions_table(), {.count = removals.size(), .at = row_at});
}

// Deletes or marks those of these documents whose recorded removal is newer than their row. Whichever of the
// two came last, the result is the same.
void apply_removals(Database& database, Changes changes, const Layout& layout, OnDelete on_delete) {
  const std::string deletions = database.quote_table(deletions_table().name);
  for_each_key_list(changes, &Batch::Change::unid, [&](const std::string& keys) {
    for (const std::string& name : layout.tables) {
      const std::string table = database.quote_table(name);
      const std::string removal = fmt::format("FROM {} d WHERE d._unid = {}._unid AND d.table_name = {}",
                                              deletions, table, database.literal(layout.tables.front()));
      const std::string action =
          on_delete == OnDelete::kDelete
              ? "DELETE FROM " + table
              : fmt::format("UPDATE {} SET _deleted_at = (SELECT d._deleted_at {})", table, removal);
      database.execute(fmt::format("{} WHERE _unid IN ({}) AND _version <= (SELECT d._version {})", action,
                                   keys, removal));
    }
  });
}

void record_arrivals(Database& database, Changes arrivals, const Layout& layout) {
  if (arrivals.empty()) return;
  std::string unid;
  std::array<Value, 3> row;
  const auto row_at = [&](std::size_t index) {
    arrivals[index].unid.assign_text(unid);
    row = {Value::of(unid), Value::of(arrivals[index].version), Value::of(layout.tables.front())};
    return Row(row);
  };
  database.upsert(moves_table(), {.count = arrivals.size(), .at = row_at});
}

}  // namespace

std::vector<Catalog::Need> needs_of(const Batch::Group& group) {
  std::vector<Catalog::Need> needs;
  for (const Batch::Field& field : group.fields) {
    if (!field.type || field.is_mime) continue;
    needs.push_back({.item = field.name, .type = *field.type});
    if (field.mime_field) needs.push_back({.item = field.name, .is_mime = true});
  }
  return needs;
}

void create_target(Database& database, Catalog& catalog, const std::string& source) {
  database.create_schema();
  create_progress(database, source);
  catalog.create();
  OtherRecords::create_tables(database);
}

// A document can be in two partitions once a topic has gained some. Its row's lock then orders the writers,
// but a recorded removal takes no such lock.
bool can_write_in_parallel(const Catalog& catalog, const Batch& batch) {
  return std::ranges::all_of(batch.groups(), [&catalog](const Batch::Group& group) {
    return group.removals.empty() && catalog.holds(group.place, needs_of(group));
  });
}

Tally write_batch(Database& database, Catalog& catalog, const Batch& batch, OnDelete on_delete) {
  // Every change of shape comes first, since in MySQL it would commit the rows before it.
  for (const Batch::Group& group : batch.groups()) catalog.provide(group.place, needs_of(group));
  catalog.update_view();
  Tally tally;
  for (const Batch::Group& group : batch.groups()) {
    const Layout& layout = catalog.layout(group.place);
    const auto first_known = std::ranges::partition_point(group.rows, &Batch::Change::likely_new);
    for (std::size_t part = 0; part < layout.tables.size(); ++part) {
      TableRows rows(database.limits(), batch, group, layout, part);
      write_rows(database, batch, rows, {group.rows.begin(), first_known}, tally);
      write_rows(database, batch, rows, {first_known, group.rows.end()}, tally);
    }
    record_arrivals(database, group.arrivals, layout);
    if (on_delete == OnDelete::kNull) continue;
    record_removals(database, batch, group.removals, layout);
    apply_removals(database, group.rows, layout, on_delete);
    apply_removals(database, group.removals, layout, on_delete);
  }
  write_parts(database, catalog, batch, on_delete);
  return tally;
}

}  // namespace notestream::sinks
