#include "sinks/table_rows.h"

#include <algorithm>
#include <iterator>

#include "sinks/fitting.h"

namespace notestream::sinks {

TableRows::TableRows(const Limits& limits, const Batch& batch, const Batch::Group& group,
                     const Layout& layout, std::size_t part)
    : limits_(limits),
      batch_(batch),
      table_{.name = layout.tables[part], .columns = layout.leading_columns()},
      targets_(kSystemColumns + group.fields.size()) {
  if (layout.merged) {
    form_ = Value::of(*layout.find_form(group.place.form()));
    form_position_ = table_.columns.size() - 1;
  }
  for (std::size_t i = 0; i < table_.columns.size() - (layout.merged ? 1 : 0); ++i) targets_[i].position = i;
  std::vector<std::size_t> positions(layout.columns.size());
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    if (layout.columns[i].part != part) continue;
    positions[i] = table_.columns.size();
    std::ranges::move(layout.columns[i].definitions(), std::back_inserter(table_.columns));
  }
  for (std::size_t i = 0; i < group.fields.size(); ++i) {
    const Batch::Field& field = group.fields[i];
    if (!field.type) continue;
    const ItemColumn* const column = layout.find(group.place.form(), field.name, field.is_mime);
    if (column == nullptr) continue;
    Target& target = targets_[kSystemColumns + i];
    target.position = positions[static_cast<std::size_t>(column - layout.columns.data())];
    if (column->pin) target.pin = &*column->pin;
    if (!column->pin) target.type = column->type;
  }
  row_.resize(table_.columns.size());
  scratch_.resize(table_.columns.size());
}

Row TableRows::row_of(const Batch::Change& change) {
  misfits_ = 0;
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
      if (join(*type, cell.type) != *type) continue;
      if (type->has_date_column() && value.storage == Storage::kDate) row_[position + 1] = value;
      value = widen(value, cell.type, *type, scratch_[position]);
    } else if (pin != nullptr) {
      const Fitted fitted = fit(value, cell.type, *pin, limits_, scratch_[position]);
      value = fitted.value;
      if (fitted.other.null()) continue;
      row_[position + 1] = fitted.other;
      ++misfits_;
    }
  }
  return row_;
}

}  // namespace notestream::sinks
