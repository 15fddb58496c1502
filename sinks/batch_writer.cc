#include "sinks/batch_writer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "sinks/document_parts.h"
#include "sinks/fitting.h"
#include "sinks/key_lists.h"
#include "sinks/progress.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

using Changes = std::span<const Batch::Change>;

// Spreads the sparse rows of a group over the columns of one of its tables.
class TableRows {
 public:
  TableRows(Database& database, const Batch& batch, const Batch::Group& group, const Layout& layout,
            std::size_t part)
      : database_(database),
        batch_(batch),
        table_{.name = layout.tables[part], .columns = layout.leading_columns()},
        targets_(kSystemColumns + group.fields.size()) {
    if (layout.merged) {
      form_ = Value::of(*layout.find_form(group.place.form()));
      form_position_ = table_.columns.size() - 1;
    }
    for (std::size_t i = 0; i < table_.columns.size() - (layout.merged ? 1 : 0); ++i)
      targets_[i].position = i;
    std::vector<std::size_t> positions(layout.columns.size());
    for (std::size_t i = 0; i < layout.columns.size(); ++i) {
      if (layout.columns[i].part != part) continue;
      positions[i] = table_.columns.size();
      std::ranges::move(layout.columns[i].definitions(), std::back_inserter(table_.columns));
    }
    for (std::size_t i = 0; i < group.fields.size(); ++i) {
      const Batch::Field& field = group.fields[i];
      if (!field.type) continue;
      const ItemColumn& column = *layout.find(group.place.form(), field.name, field.is_mime);
      Target& target = targets_[kSystemColumns + i];
      target.position = positions[static_cast<std::size_t>(&column - layout.columns.data())];
      if (column.pin) target.pin = &*column.pin;
      if (!column.pin) target.type = column.type;
    }
    row_.resize(table_.columns.size());
    scratch_.resize(table_.columns.size());
  }

  void write(Changes changes, Tally& tally) {
    if (changes.empty()) return;
    // A dialect may ask for a row more than once.
    std::vector<std::uint16_t> misfits(changes.size());
    database_.upsert(table_, {.count = changes.size(),
                              .at = [&](std::size_t index) { return row_of(changes[index], misfits[index]); },
                              .likely_new = changes.front().likely_new});
    tally.add(kMisfits, std::accumulate(misfits.begin(), misfits.end(), std::uint64_t{0}));
  }

 private:
  // Where the cells of a slot go. No cell goes to _unid, so its position stands for another table.
  struct Target {
    std::size_t position = kUnid;
    std::optional<Type> type;  // Of an item's column that is not pinned.
    const PinnedType* pin = nullptr;
  };

  Row row_of(const Batch::Change& change, std::uint16_t& misfits) {
    misfits = 0;
    for (Value& value : row_) value.storage = Storage::kNull;
    if (!form_.null()) row_[form_position_] = form_;
    change.unid.assign_text(scratch_[kUnid]);
    row_[kUnid] = Value::of(scratch_[kUnid]);
    row_[kVersion] = Value::of(change.version);
    for (const Batch::Cell& cell : batch_.cells(change)) {
      const auto& [position, type, pin] = targets_[cell.slot];
      if (position == kUnid) continue;
      Value& value = row_[position] = batch_.value(cell);
      if (type == cell.type) continue;
      if (type) {
        if (type->has_date_column() && value.storage == Storage::kDate) row_[position + 1] = value;
        value = widen(value, cell.type, *type, scratch_[position]);
      } else if (pin != nullptr) {
        const Fitted fitted = fit(value, cell.type, *pin, database_.limits(), scratch_[position]);
        value = fitted.value;
        if (fitted.other.null()) continue;
        row_[position + 1] = fitted.other;
        ++misfits;
      }
    }
    return row_;
  }

  Database& database_;
  const Batch& batch_;
  Table table_;
  std::vector<Target> targets_;  // By slot.
  Value form_;                   // In a merged table.
  std::size_t form_position_ = 0;
  std::vector<Value> row_;
  std::vector<std::string> scratch_;  // By position.
};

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
      TableRows rows(database, batch, group, layout, part);
      rows.write({group.rows.begin(), first_known}, tally);
      rows.write({first_known, group.rows.end()}, tally);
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
