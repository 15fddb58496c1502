#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/event.h"
#include "proto/unid.h"
#include "sinks/item_mapper.h"
#include "sinks/other_records.h"
#include "sinks/rules.h"
#include "sinks/sink.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {

// Throws Error unless the IDs are equal or one is empty, and returns the one that is known.
std::string common_replica_id(const std::string& recorded, const std::string& arriving);

// Events decoded into sparse rows, grouped by place. It knows nothing of the tables, so one batch can be
// filled while another changes them.
class Batch {
 public:
  // An item name within a place.
  struct Field {
    std::string name;
    ItemRole role = ItemRole::kOrdinary;
    std::optional<Type> type;  // Of all its values, also of those in rows that were superseded.
    std::uint64_t last_event = 0;
    // An item's MIME is a field of its own, to which the item's field points.
    bool is_mime = false;
    std::optional<std::uint32_t> mime_field;
  };

  struct Cell {
    // Below kSystemColumns a SystemColumn; from there on, the fields of the group.
    std::uint32_t slot = 0;
    Type type;
    // A number's bits, a time, or where a text lies: the offset in the upper half and the size in the lower.
    std::uint64_t payload = 0;
  };

  struct Change {
    Unid unid;
    std::int64_t version = 0;
    std::uint32_t first_cell = 0;
    std::uint32_t end_cell = 0;
    std::uint32_t first_text = 0;
    bool likely_new = false;
  };

  // An attachment, or an item that is unavailable.
  struct Part {
    std::string name;
    std::string reason;  // Why there is no content, or empty.
    std::int64_t size = 0;
    std::string sha256;
    std::string content;
  };

  // Of a document's newest event that has any.
  struct Parts {
    std::int64_t version = 0;
    std::size_t group = 0;
    std::vector<Part> attachments;
    std::vector<Part> unavailable_items;
  };

  struct Group {
    Place place;
    const Rules::Form* rule = nullptr;
    std::vector<Field> fields;
    std::vector<Change> rows;      // With OnDelete::kNull, the null-outs too.
    std::vector<Change> removals;  // With the other modes.
    std::vector<Change> arrivals;  // The documents that have been in another place. They have no cells.
    // Indexes into `fields`: by each spelling and by the folded name, and by position in the last document.
    std::unordered_map<std::string, std::uint32_t> field_index;
    std::vector<std::uint32_t> last_order;
  };

  Batch(const Limits& limits, OnDelete on_delete)
      : mapper_(limits, counts_.tally), value_bytes_(limits.value_bytes), on_delete_(on_delete) {}

  // Those of the catalogue. Before the first event.
  void follow(std::shared_ptr<const Rules> rules) { rules_ = std::move(rules); }
  // Keeps the memory, but for that of attachments.
  void clear();
  // Takes the attachments' content out of the event.
  void add(Event& event);
  OtherRecords& others() { return others_; }
  bool empty() const { return counts_.events == 0 && others_.empty(); }
  bool full(std::size_t max_bytes) const;
  // Leaves the newest change of each document: the likely new ones first, each kind sorted by UNID.
  void reduce();

  const std::vector<Group>& groups() const { return groups_; }
  std::span<const Cell> cells(const Change& change) const {
    return std::span(cells_).subspan(change.first_cell, change.end_cell - change.first_cell);
  }
  // Sorted changes lie scattered in memory. Call it for each in turn, to have the next ones fetched
  // meanwhile.
  void prefetch_after(std::span<const Change> changes, std::size_t index) const;
  const std::unordered_map<Unid, Parts>& parts() const { return parts_; }
  Value value(const Cell& cell) const;
  const Applied& counts() const { return counts_; }
  const std::string& replica_id() const { return replica_id_; }

 private:
  // Null for a place that is left out.
  Group* group_of(const Place& place);
  std::uint32_t field_of(Group& group, const std::string& name, std::size_t position);
  Change start_change(const Event& event);
  void add_document(Event& event, Group& group);
  void add_moves(const Event& event);
  void add_item(Group& group, std::uint32_t index, const Item& item, const Document& document);
  void add_mime(Group& group, std::uint32_t index, const Item& item);
  void add_parts(Document& document, const Change& change, const Group& group);
  void add_arrival(const Event& event, const Place& place);
  void add_removal(const Event& event, Group& group);
  void add_instant(SystemColumn column, const google::protobuf::Timestamp& timestamp);
  void add_cell(std::uint32_t slot, const std::optional<TypedValue>& typed);

  std::shared_ptr<const Rules> rules_ = std::make_shared<Rules>();
  Applied counts_;
  OtherRecords others_;
  ItemMapper mapper_;
  std::size_t value_bytes_;
  OnDelete on_delete_;
  std::string replica_id_;
  std::vector<Group> groups_;
  std::unordered_map<std::string, std::size_t> group_index_;  // By kind and form, as spelt and folded.
  std::string group_key_;
  std::unordered_map<Unid, Parts> parts_;
  std::vector<Part> unavailable_items_;  // Of the document that is being added.
  std::vector<Cell> cells_;
  std::string texts_;
  std::size_t other_bytes_ = 0;
};

}  // namespace notestream::sinks
