#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sinks/batch.h"
#include "sinks/layout.h"

namespace notestream::sinks {

// Spreads the sparse rows of a group over the columns of one of its tables. Where the layout has not been
// made to fit the group, an item without a column is left out, and a value too wide for its column keeps
// its own type.
class TableRows {
 public:
  TableRows(const Limits& limits, const Batch& batch, const Batch::Group& group, const Layout& layout,
            std::size_t part);

  // The leading columns, and then the definitions of the part's items in the layout's order.
  const Table& table() const { return table_; }
  // Valid until the next call.
  Row row_of(const Batch::Change& change);
  // The values of that row that went to an ITEM__other.
  std::uint16_t misfits() const { return misfits_; }

 private:
  // Where the cells of a slot go. No cell goes to _unid, so its position stands for another table.
  struct Target {
    std::size_t position = kUnid;
    std::optional<Type> type;  // Of an item's column that is not pinned.
    const PinnedType* pin = nullptr;
  };

  const Limits& limits_;
  const Batch& batch_;
  Table table_;
  std::vector<Target> targets_;  // By slot.
  Value form_;                   // In a merged table.
  std::size_t form_position_ = 0;
  std::vector<Value> row_;
  std::vector<std::string> scratch_;  // By position.
  std::uint16_t misfits_ = 0;
};

}  // namespace notestream::sinks
