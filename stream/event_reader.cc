#include "stream/event_reader.h"

namespace notestream::stream {

std::optional<EventReader::Entry> EventReader::next(Event& event) {
  const std::optional<Record> record = records_.next();
  if (!record) return std::nullopt;
  if (!parse_event(record->value, event)) {
    return Entry{
        .kind = Entry::Kind::kUndecodable, .record = *record, .problem = "it is not a notestream event"};
  }
  return Entry{.kind = event.operation() == v1::HEARTBEAT ? Entry::Kind::kHeartbeat : Entry::Kind::kChange,
               .record = *record};
}

}  // namespace notestream::stream
