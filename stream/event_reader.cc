#include "stream/event_reader.h"

#include "stream/framing.h"

namespace notestream::stream {
namespace {

// Every partition can be in the middle of an event. Past this sum their pieces wait in temporary files, so
// that memory holds one large document at a time.
constexpr std::uint64_t kBytesInMemory = 32U << 20U;

bool decode(std::string_view value, Event& event) {
  const std::optional<std::string_view> message = unframe(value);
  return message && parse_event(*message, event);
}

}  // namespace

std::optional<EventReader::Entry> EventReader::next(Event& event) {
  if (!finished_record_.empty()) {
    finished_record_.clear();
    // Parsing would keep the memory of its large values.
    Event().Swap(&event);
  }
  while (const std::optional<Record> record = records_.next()) {
    if (!decode(record->value, event)) {
      return Entry{
          .kind = Entry::Kind::kUndecodable, .record = *record, .problem = "it is not a notestream event"};
    }
    if (event.operation() == v1::HEARTBEAT) return Entry{.kind = Entry::Kind::kHeartbeat, .record = *record};

    // A writer sends an event's pieces before anything newer.
    const auto open = unfinished_.find(record->partition);
    if (open != unfinished_.end() && event.version() > open->second.version) unfinished_.erase(open);

    if (event.operation() == v1::PIECE) {
      add_piece(record->partition, event);
    } else if (event.has_pieces()) {
      start(*record, event);
    } else {
      return Entry{.kind = Entry::Kind::kChange, .record = *record};
    }
    if (auto entry = finish(record->partition, event)) return entry;
  }
  return std::nullopt;
}

Bookmark EventReader::bookmark() const {
  Bookmark bookmark = records_.bookmark();
  for (const auto& [partition, unfinished] : unfinished_) {
    const auto next = bookmark.partitions.find(partition);
    if (next != bookmark.partitions.end() && next->second.offset > unfinished.start.offset) {
      next->second = unfinished.start;
    }
  }
  return bookmark;
}

void EventReader::start(const Record& record, Event& event) {
  unfinished_.erase(record.partition);
  std::uint64_t room = kBytesInMemory;
  for (const auto& [partition, other] : unfinished_) {
    room -= std::min<std::uint64_t>(room, other.assembly.bytes_in_memory());
  }
  const auto storage = Assembly::bytes_of(event.pieces()) <= room ? Assembly::Storage::kMemory
                                                                  : Assembly::Storage::kTemporaryFile;
  const Bookmark::Next at{.offset = record.offset,
                          .history = records_.bookmark().partitions[record.partition].history};
  unfinished_.emplace(record.partition, Unfinished{.start = at,
                                                   .record = std::string(record.value),
                                                   .unid = event.document().unid(),
                                                   .version = event.version(),
                                                   .assembly = Assembly(event.pieces(), storage)});
  if (on_split_event_) on_split_event_(event);
}

void EventReader::add_piece(Partition partition, const Event& piece) {
  const auto open = unfinished_.find(partition);
  if (open == unfinished_.end()) return;
  Unfinished& unfinished = open->second;
  if (piece.version() != unfinished.version || piece.document().unid() != unfinished.unid) return;
  if (piece.piece().index() == unfinished.assembly.next_index()) {
    unfinished.assembly.add(piece.piece().data());
  } else if (piece.piece().index() > unfinished.assembly.next_index()) {
    unfinished_.erase(open);
  }
}

std::optional<EventReader::Entry> EventReader::finish(Partition partition, Event& event) {
  const auto open = unfinished_.find(partition);
  if (open == unfinished_.end() || !open->second.assembly.complete()) return std::nullopt;
  Unfinished& unfinished = open->second;
  const bool whole = decode(unfinished.record, event) && unfinished.assembly.restore(event);
  finished_record_ = std::move(unfinished.record);
  const Record record{.partition = partition, .offset = unfinished.start.offset, .value = finished_record_};
  unfinished_.erase(open);
  if (whole) return Entry{.kind = Entry::Kind::kChange, .record = record};
  return Entry{.kind = Entry::Kind::kUndecodable,
               .record = record,
               .problem = "its pieces do not match their checksum"};
}

}  // namespace notestream::stream
