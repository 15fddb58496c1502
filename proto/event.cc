#include "proto/event.h"

#include <memory>

#include "base/error.h"
#include "proto/text.h"
#include "proto/unid.h"

namespace notestream {

bool parse_event(std::string_view bytes, Event& event) {
  // Event::Clear() would free the document, and with it every item that could be reused.
  std::unique_ptr<Document> document(event.release_document());
  event.Clear();
  if (document) document->Clear();
  event.set_allocated_document(document.release());

  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  if (!event.MergeFromCodedStream(&input) || !input.ConsumedEntireMessage()) return false;
  if (event.format() > kEventFormat && !event.source().empty()) {
    throw Error("an event has format {}, and this notestream reads up to {}: upgrade it", event.format(),
                kEventFormat);
  }
  if (event.format() != kEventFormat || event.operation() == v1::OPERATION_UNSPECIFIED) return false;
  return event.operation() == v1::HEARTBEAT || Unid::parse(event.document().unid()).has_value();
}

const Item* find_item(const Document& document, std::string_view name) {
  for (const Item& item : document.items()) {
    if (same_name(item.name(), name)) return &item;
  }
  return nullptr;
}

void add_time(Item& item, const Time& time) {
  time.append_to(*item.add_times());
  if (time.utc_offset.count() == 0) return;
  item.mutable_utc_offsets()->Resize(item.times_size() - 1, 0);
  item.add_utc_offsets(static_cast<std::int32_t>(time.utc_offset.count()));
}

bool same_place(const Place& a, const Place& b) {
  return a.kind() == b.kind() && same_name(a.form(), b.form());
}

}  // namespace notestream
