#include "stream/event_reader.h"

#include "stream/framing.h"

namespace notestream::stream {

std::optional<EventReader::Entry> EventReader::next(Event& event) {
  const std::optional<Record> record = records_.next();
  if (!record) return std::nullopt;
  const std::optional<std::string_view> message = unframe(record->value);
  if (!message || !parse_event(*message, event)) {
    return Entry{
        .kind = Entry::Kind::kUndecodable, .record = *record, .problem = "it is not a notestream event"};
  }
  return Entry{.kind = event.operation() == v1::HEARTBEAT ? Entry::Kind::kHeartbeat : Entry::Kind::kChange,
               .record = *record};
}

}  // namespace notestream::stream
