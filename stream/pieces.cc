#include "stream/pieces.h"

#include <zlib.h>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace notestream::stream {
namespace {

using Value = v1::Pieces::Value;

// More than a value's description and mark add to the event.
constexpr std::size_t kDescriptionBytes = 32;

std::uint32_t crc_after(std::uint32_t crc, std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void swap_lists(Item& a, Item& b) {
  a.mutable_texts()->Swap(b.mutable_texts());
  a.mutable_numbers()->Swap(b.mutable_numbers());
  a.mutable_times()->Swap(b.mutable_times());
  a.mutable_utc_offsets()->Swap(b.mutable_utc_offsets());
  a.mutable_number_ranges()->Swap(b.mutable_number_ranges());
  a.mutable_time_ranges()->Swap(b.mutable_time_ranges());
}

std::size_t size_of_lists(Item& item) {
  Item lists;
  swap_lists(item, lists);
  const std::size_t size = lists.ByteSizeLong();
  swap_lists(item, lists);
  return size;
}

template <typename Owner>
void change_mark(Owner& owner, v1::Unavailable from, v1::Unavailable to) {
  if (owner.unavailable() == from) owner.set_unavailable(to);
}

void change_mark(Document& document, Value::Field field, int index, v1::Unavailable from,
                 v1::Unavailable to) {
  if (field == Value::CONTENT) {
    change_mark(*document.mutable_attachments(index), from, to);
  } else if (field != Value::REST) {
    change_mark(*document.mutable_items(index), from, to);
  }
}

// Null for the fields that travel as encoded messages.
std::string* string_at(Document& document, Value::Field field, int index) {
  if (field == Value::CONTENT) return document.mutable_attachments(index)->mutable_content();
  if (field == Value::MIME) return document.mutable_items(index)->mutable_mime();
  if (field == Value::RAW) return document.mutable_items(index)->mutable_raw();
  return nullptr;
}

bool has_place_for(const Document& document, const Value& value) {
  if (value.field() == Value::REST) return true;
  if (value.field() < Value::CONTENT || value.field() > Value::REST) return false;
  const int count = value.field() == Value::CONTENT ? document.attachments_size() : document.items_size();
  return std::cmp_less(value.index(), count);
}

struct Candidate {
  Value::Field field;
  int index;
  std::size_t size;
};

// What a consumer of the fields misses least comes first.
std::vector<Candidate> candidates_in(Document& document) {
  std::vector<Candidate> candidates;
  const auto consider = [&candidates](Value::Field field, int index, std::size_t size) {
    if (size > 2 * kDescriptionBytes) candidates.push_back({.field = field, .index = index, .size = size});
  };
  for (int i = 0; i < document.attachments_size(); ++i) {
    consider(Value::CONTENT, i, document.attachments(i).content().size());
  }
  for (int i = 0; i < document.items_size(); ++i) {
    Item& item = *document.mutable_items(i);
    consider(Value::MIME, i, item.mime().size());
    consider(Value::RAW, i, item.raw().size());
    consider(Value::LISTS, i, size_of_lists(item));
  }
  std::ranges::sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.field, b.size, a.index) < std::tie(b.field, a.size, b.index);
  });
  return candidates;
}

void encode(const google::protobuf::MessageLite& message, const Event& event, std::string& bytes) {
  if (message.SerializeToString(&bytes)) return;
  throw Error("document {} has more than the 2 GB of text that an event can hold", event.document().unid());
}

}  // namespace

Split::Split(Event& event, std::size_t limit) : limit_(limit) {
  event.clear_pieces();
  std::size_t size = event.ByteSizeLong();
  if (size <= limit) return;

  size += kDescriptionBytes;
  for (const Candidate& candidate : candidates_in(*event.mutable_document())) {
    // The descriptions stay in the event, whatever else leaves it.
    if (size <= limit || values_.size() * kDescriptionBytes > limit / 2) break;
    take(event, candidate.field, candidate.index);
    size -= candidate.size - kDescriptionBytes;
  }
  if (size > limit) take(event, Value::REST, 0);

  v1::Pieces& pieces = *event.mutable_pieces();
  for (const std::string& value : values_) pieces.set_crc32(crc_after(pieces.crc32(), value));
  count_ = static_cast<std::uint32_t>((Assembly::bytes_of(pieces) + limit - 1) / limit);
  pieces.set_count(count_);
}

void Split::take(Event& event, Value::Field field, int index) {
  Document& document = *event.mutable_document();
  std::string& bytes = values_.emplace_back();
  if (std::string* value = string_at(document, field, index)) {
    bytes.swap(*value);
  } else if (field == Value::LISTS) {
    Item lists;
    swap_lists(*document.mutable_items(index), lists);
    encode(lists, event, bytes);
  } else {
    Event rest;
    rest.mutable_document()->mutable_items()->Swap(document.mutable_items());
    rest.mutable_document()->mutable_attachments()->Swap(document.mutable_attachments());
    rest.mutable_changed_items()->Swap(event.mutable_changed_items());
    encode(rest, event, bytes);
  }
  change_mark(document, field, index, v1::AVAILABLE, v1::IN_PIECES);
  Value& description = *event.mutable_pieces()->add_values();
  description.set_field(field);
  description.set_index(index);
  description.set_size(bytes.size());
}

bool Split::next(v1::Piece& piece) {
  if (given_ == count_) return false;
  piece.set_index(given_++);
  std::string& data = *piece.mutable_data();
  data.clear();
  while (data.size() < limit_ && value_ < values_.size()) {
    std::string& value = values_[value_];
    const std::string_view part = std::string_view(value).substr(offset_, limit_ - data.size());
    data += part;
    offset_ += part.size();
    if (offset_ < value.size()) break;
    std::string().swap(value);
    ++value_;
    offset_ = 0;
  }
  return true;
}

Event piece_of(const Event& event) {
  Event piece;
  piece.set_format(event.format());
  piece.set_source(event.source());
  piece.set_replica_id(event.replica_id());
  piece.set_operation(v1::PIECE);
  piece.set_version(event.version());
  piece.mutable_document()->set_unid(event.document().unid());
  *piece.mutable_document()->mutable_place() = event.document().place();
  return piece;
}

Assembly::Assembly(const v1::Pieces& pieces, Storage storage)
    : count_(pieces.count()), expected_bytes_(bytes_of(pieces)) {
  if (storage == Storage::kMemory) {
    data_.reserve(expected_bytes_);
    return;
  }
  std::error_code problem;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(problem);
  if (problem) {
    throw Error("no temporary folder for the pieces of a large document ({}): set TMPDIR", problem.message());
  }
  file_ = File::temporary(folder);
}

std::uint64_t Assembly::bytes_of(const v1::Pieces& pieces) {
  std::uint64_t sum = 0;
  for (const Value& value : pieces.values()) {
    sum += std::min(value.size(), std::numeric_limits<std::uint64_t>::max() - sum);
  }
  return sum;
}

void Assembly::add(std::string_view data) {
  ++added_;
  bytes_ += data.size();
  if (bytes_ > expected_bytes_) return;
  crc_ = crc_after(crc_, data);
  if (file_) {
    file_->append(data);
  } else {
    data_ += data;
  }
}

void Assembly::read(std::uint64_t offset, std::uint64_t size, std::string& value) const {
  if (!file_) {
    value.assign(data_, offset, size);
    return;
  }
  value.resize(size);
  if (file_->read_at(offset, value) != size) throw Error("a temporary file has lost its end");
}

bool Assembly::restore(Event& event) const {
  if (bytes_ != expected_bytes_ || crc_ != event.pieces().crc32()) return false;
  Document& document = *event.mutable_document();
  std::uint64_t offset = bytes_;
  // Backwards, because the last value may hold the items that the others belong to.
  for (int i = event.pieces().values_size() - 1; i >= 0; --i) {
    const Value value = event.pieces().values(i);
    if (!has_place_for(document, value)) return false;
    const auto index = static_cast<int>(value.index());
    offset -= value.size();
    if (std::string* target = string_at(document, value.field(), index)) {
      read(offset, value.size(), *target);
    } else {
      std::string bytes;
      read(offset, value.size(), bytes);
      const bool merged = value.field() == Value::REST
                              ? event.MergeFromString(bytes)
                              : document.mutable_items(index)->MergeFromString(bytes);
      if (!merged) return false;
    }
    change_mark(document, value.field(), index, v1::IN_PIECES, v1::AVAILABLE);
  }
  event.clear_pieces();
  return true;
}

}  // namespace notestream::stream
