#include "sinks/batch.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>

#include "proto/text.h"

namespace notestream::sinks {
namespace {

// A transaction locks every table that it touches, and a server has room for a few thousand locks.
constexpr std::size_t kMaxGroups = 500;
// About what a name costs in a map and a Field, beside its characters.
constexpr std::size_t kNameOverhead = 200;
constexpr std::size_t kNoGroup = std::numeric_limits<std::size_t>::max();
constexpr unsigned kHalfPayload = 32;
constexpr const char* kTooLarge = "too_large";

std::string reason_name(v1::Unavailable reason) {
  const bool known = reason != v1::AVAILABLE && v1::Unavailable_IsValid(reason);
  return known ? fold_name(v1::Unavailable_Name(reason)) : "unknown";
}

// In its widest type, or a later widening could not store it. That spells a byte with six at most.
bool too_large(const TypedValue& typed, std::size_t value_bytes) {
  if (typed.value.text.size() <= value_bytes / 7) return false;
  std::string scratch;
  return widen(typed.value, typed.type, {.list = true}, scratch).text.size() > value_bytes;
}

// From the event alone, so that a replay gives the same.
const google::protobuf::Timestamp& removal_time(const Event& event) {
  if (event.deletion().has_time()) return event.deletion().time();
  return event.document().has_modified() ? event.document().modified() : event.document().created();
}

void keep_newest(std::vector<Batch::Change>& changes) {
  std::ranges::sort(changes, [](const Batch::Change& a, const Batch::Change& b) {
    return std::tie(a.unid, a.version, a.first_cell) < std::tie(b.unid, b.version, b.first_cell);
  });
  std::size_t kept = 0;
  for (Batch::Change change : changes) {
    if (kept > 0 && changes[kept - 1].unid == change.unid) change.likely_new = changes[--kept].likely_new;
    changes[kept++] = change;
  }
  changes.resize(kept);
  const auto new_first = [](const Batch::Change& a, const Batch::Change& b) {
    return std::tie(b.likely_new, a.unid) < std::tie(a.likely_new, b.unid);
  };
  if (!std::ranges::is_sorted(changes, new_first)) std::ranges::sort(changes, new_first);
}

}  // namespace

std::string common_replica_id(const std::string& recorded, const std::string& arriving) {
  if (recorded.empty()) return arriving;
  if (arriving.empty() || arriving == recorded) return recorded;
  throw Error(
      "the tables hold the database with replica ID {}, and the log has events of another, {}: use another "
      "name or target for it, or run resync to replace the rows",
      recorded, arriving);
}

void Batch::clear() {
  counts_ = {};
  others_ = {};
  replica_id_.clear();
  groups_.clear();
  group_index_.clear();
  parts_.clear();
  unavailable_items_.clear();
  cells_.clear();
  texts_.clear();
  other_bytes_ = 0;
}

void Batch::add(Event& event) {
  if (!event.replica_id().empty() && event.replica_id() != replica_id_) {
    replica_id_ = common_replica_id(replica_id_, event.replica_id());
  }
  ++counts_.events;
  const bool deleted = event.operation() == v1::DELETE;
  ++(deleted ? counts_.deletions : counts_.upserts);
  if (Group* const group = group_of(event.document().place()); group == nullptr) {
    counts_.tally.add("events_of_forms_left_out");
  } else if (deleted) {
    add_removal(event, *group);
  } else {
    add_document(event, *group);
  }
  if (event.former_places_size() > 0) add_moves(event);
}

// Removes the document once from each other table that it has been in.
void Batch::add_moves(const Event& event) {
  const Place& present = event.document().place();
  const bool kept = rules_->form(present).keep;
  std::vector<const Place*> tables;
  if (kept) tables.push_back(&present);
  for (const Place& place : event.former_places()) {
    const Rules::Form& rule = rules_->form(place);
    const auto same_table = [&](const Place* other) {
      return same_place(place, *other) ||
             (rule.merged && rule.table_key() == rules_->form(*other).table_key());
    };
    Group* const group = std::ranges::any_of(tables, same_table) ? nullptr : group_of(place);
    if (group == nullptr) continue;
    add_removal(event, *group);
    tables.push_back(&place);
  }
  // A kept document stays where it was last saved.
  if (tables.size() < 2 || (on_delete_ == OnDelete::kKeep && (!kept || event.operation() == v1::DELETE)))
    return;
  add_arrival(event, kept ? present : *tables.back());
}

bool Batch::full(std::size_t max_bytes) const {
  return (cells_.size() * sizeof(Cell)) + texts_.size() + other_bytes_ + others_.bytes() >= max_bytes ||
         groups_.size() >= kMaxGroups;
}

void Batch::reduce() {
  for (Group& group : groups_) {
    keep_newest(group.rows);
    keep_newest(group.removals);
    keep_newest(group.arrivals);
  }
}

void Batch::prefetch_after(std::span<const Change> changes, std::size_t index) const {
  constexpr std::size_t kAhead = 2;
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kMostBytes = 10 * kCacheLine;  // Further on, the processor sees the pattern itself.
  if (index + kAhead >= changes.size()) return;
  const Change& change = changes[index + kAhead];
  for (const auto bytes :
       {std::as_bytes(cells(change)), std::as_bytes(std::span(texts_).subspan(change.first_text))}) {
    for (std::size_t at = 0; at < std::min(bytes.size(), kMostBytes); at += kCacheLine)
      __builtin_prefetch(&bytes[at]);
  }
}

Value Batch::value(const Cell& cell) const {
  const Storage storage = cell.type.storage();
  if (storage == Storage::kNumber) return Value::of(std::bit_cast<double>(cell.payload));
  if (storage != Storage::kText && storage != Storage::kJson) {
    return {.storage = storage, .integer = static_cast<std::int64_t>(cell.payload)};
  }
  return {.storage = storage,
          .text = {&texts_[cell.payload >> kHalfPayload], static_cast<std::uint32_t>(cell.payload)}};
}

Batch::Group* Batch::group_of(const Place& place) {
  const auto kind = static_cast<char>(place.kind());
  group_key_.assign(1, kind).append(place.form());
  if (const auto found = group_index_.find(group_key_); found != group_index_.end()) {
    return found->second == kNoGroup ? nullptr : &groups_[found->second];
  }
  if (!Place::Kind_IsValid(place.kind())) {
    throw Error("an event has a kind of document that this notestream does not know: upgrade it");
  }
  Place storable = place;
  storable.set_form(without_nul(place.form()));
  const Rules::Form& rule = rules_->form(storable);
  const std::size_t index =
      group_index_.emplace(kind + fold_name(storable.form()), rule.keep ? groups_.size() : kNoGroup)
          .first->second;
  if (index == groups_.size()) groups_.push_back({.place = std::move(storable), .rule = &rule});
  group_index_.emplace(group_key_, index);
  other_bytes_ += kNameOverhead + (3 * group_key_.size());
  return rule.keep ? &groups_[index] : nullptr;
}

std::uint32_t Batch::field_of(Group& group, const std::string& name, std::size_t position) {
  if (position == group.last_order.size()) group.last_order.push_back(0);
  // Documents of one form mostly have their items in one order.
  std::uint32_t& index = group.last_order[position];
  if (index < group.fields.size() && group.fields[index].name == name) return index;
  if (const auto found = group.field_index.find(name); found != group.field_index.end()) {
    return index = found->second;
  }
  std::string storable = without_nul(name);
  index = group.field_index.emplace(fold_name(storable), group.fields.size()).first->second;
  if (index == group.fields.size()) {
    const bool keep = group.rule->items.empty() || rules_->column(*group.rule, storable).keep;
    group.fields.push_back({.name = std::move(storable), .role = keep ? role_of(name) : ItemRole::kLeftOut});
  }
  group.field_index.emplace(name, index);
  other_bytes_ += kNameOverhead + (3 * name.size());
  return index;
}

Batch::Change Batch::start_change(const Event& event) {
  const Document& document = event.document();
  const std::optional<Unid> unid = Unid::parse(document.unid());
  if (!unid || !std::in_range<std::int64_t>(event.version())) {
    throw Error("document {} has an event with the version {}, which SQL cannot hold", document.unid(),
                event.version());
  }
  const Change change{.unid = *unid,
                      .version = static_cast<std::int64_t>(event.version()),
                      .first_cell = static_cast<std::uint32_t>(cells_.size()),
                      .first_text = static_cast<std::uint32_t>(texts_.size())};
  if (document.has_created()) add_instant(kCreated, document.created());
  if (document.has_modified()) add_instant(kModified, document.modified());
  other_bytes_ += sizeof(Change);
  return change;
}

void Batch::add_document(Event& event, Group& group) {
  const Document& document = event.document();
  Change change = start_change(event);
  add_cell(kParentUnid, mapper_.text(document.parent_unid()));
  add_cell(kReaders, mapper_.readers(document));
  if (group.place.kind() == Place::PROFILE) add_cell(kProfileKey, mapper_.text(document.profile_key()));
  std::size_t position = 0;
  for (const Item& item : document.items()) {
    add_item(group, field_of(group, item.name(), position++), item, document);
  }
  change.end_cell = static_cast<std::uint32_t>(cells_.size());
  change.likely_new = event.operation() == v1::CREATE;
  group.rows.push_back(change);
  if (document.attachments_size() > 0 || !unavailable_items_.empty()) {
    add_parts(*event.mutable_document(), change, group);
  }
}

void Batch::add_item(Group& group, std::uint32_t index, const Item& item, const Document& document) {
  Field& field = group.fields[index];
  if (field.role == ItemRole::kLeftOut) return;
  if (item.type() == Item::UNAVAILABLE) {
    unavailable_items_.push_back(
        {.name = without_nul(item.name()), .reason = reason_name(item.unavailable())});
  }
  std::optional<TypedValue> typed = mapper_.map(item, field.role, document);
  if (typed && too_large(*typed, value_bytes_)) {
    counts_.tally.add("texts_too_large");
    unavailable_items_.push_back({.name = without_nul(item.name()), .reason = kTooLarge});
    typed.reset();
  }
  const bool has_mime = item.type() == Item::RICH_TEXT && !item.mime().empty();
  if (!typed && !has_mime) return;
  if (std::exchange(field.last_event, counts_.events) == counts_.events) {
    counts_.tally.add("repeated_items_left_out");
    return;
  }
  // Rich text that is only an image is still text.
  const Type type = typed ? typed->type : Type{};
  if (field.type != type) field.type = join(field.type.value_or(type), type);
  add_cell(kSystemColumns + index, typed);
  if (has_mime) add_mime(group, index, item);
}

void Batch::add_mime(Group& group, std::uint32_t index, const Item& item) {
  if (item.mime().size() > value_bytes_) {
    counts_.tally.add("rich_texts_too_large");
    unavailable_items_.push_back({.name = without_nul(item.name()), .reason = kTooLarge});
    return;
  }
  const std::uint32_t mime_field = group.fields[index].mime_field.value_or(group.fields.size());
  if (mime_field == group.fields.size()) {
    group.fields[index].mime_field = mime_field;
    group.fields.push_back({.name = group.fields[index].name, .type = Type{}, .is_mime = true});
  }
  add_cell(kSystemColumns + mime_field, mapper_.text(item.mime()));
}

void Batch::add_parts(Document& document, const Change& change, const Group& group) {
  Parts parts{.version = change.version,
              .group = static_cast<std::size_t>(&group - groups_.data()),
              .unavailable_items = std::exchange(unavailable_items_, {})};
  other_bytes_ += kNameOverhead * parts.unavailable_items.size();
  for (Attachment& attachment : *document.mutable_attachments()) {
    Part part{.name = without_nul(attachment.name()),
              .size = static_cast<std::int64_t>(attachment.size()),
              .sha256 = without_nul(attachment.sha256())};
    std::string content = std::move(*attachment.mutable_content());
    if (attachment.unavailable() != v1::AVAILABLE) {
      part.reason = reason_name(attachment.unavailable());
    } else if (content.size() > value_bytes_) {
      counts_.tally.add("attachments_too_large");
      part.reason = kTooLarge;
    } else {
      part.content = std::move(content);
    }
    other_bytes_ += kNameOverhead + part.name.size() + part.content.capacity();
    parts.attachments.push_back(std::move(part));
  }
  Parts& newest = parts_[change.unid];
  if (parts.version >= newest.version) newest = std::move(parts);
}

void Batch::add_arrival(const Event& event, const Place& place) {
  const Change change = start_change(event);
  group_of(place)->arrivals.push_back(change);
}

void Batch::add_removal(const Event& event, Group& group) {
  Change change = start_change(event);
  add_instant(kDeletedAt, removal_time(event));
  change.end_cell = static_cast<std::uint32_t>(cells_.size());
  (on_delete_ == OnDelete::kNull ? group.rows : group.removals).push_back(change);
}

void Batch::add_instant(SystemColumn column, const google::protobuf::Timestamp& timestamp) {
  cells_.push_back({.slot = column,
                    .type = {.element = Element::kInstant},
                    .payload = static_cast<std::uint64_t>(instant_of(timestamp).time_since_epoch().count())});
}

void Batch::add_cell(std::uint32_t slot, const std::optional<TypedValue>& typed) {
  if (!typed) return;
  const Value& value = typed->value;
  auto payload = static_cast<std::uint64_t>(value.integer);
  if (value.storage == Storage::kNumber) {
    payload = std::bit_cast<std::uint64_t>(value.number);
  } else if (!value.text.empty()) {
    payload = (texts_.size() << kHalfPayload) | value.text.size();
    texts_ += value.text;
    if (!std::in_range<std::uint32_t>(texts_.size())) throw Error("a document has more than 4 GB of text");
  }
  cells_.push_back({.slot = slot, .type = typed->type, .payload = payload});
}

}  // namespace notestream::sinks
