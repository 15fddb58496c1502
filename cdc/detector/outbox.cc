#include "cdc/detector/outbox.h"

#include <utility>

#include "cdc/detector/entries.h"
#include "stream/pieces.h"

namespace notestream::cdc {
namespace {

constexpr std::size_t kBatchBytes = 8U << 20U;

std::uint64_t& count_of(v1::Operation operation, Changes& changes) {
  if (operation == v1::CREATE) return changes.created;
  return operation == v1::UPDATE ? changes.updated : changes.deleted;
}

// Lends a document to an event, which saves copying it.
class Loan {
 public:
  Loan(Event& event, Document& document) : event_(event), document_(document) {
    event_.mutable_document()->Swap(&document_);
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { event_.mutable_document()->Swap(&document_); }

 private:
  Event& event_;
  Document& document_;
};

}  // namespace

Outbox::Outbox(const std::string& source, std::size_t batch_size, std::launch launch, state::Ledger& ledger,
               stream::Writer& writer, Changes& acknowledged, std::function<void()> vet_batch)
    : batch_size_(batch_size),
      launch_(launch),
      ledger_(ledger),
      writer_(writer),
      acknowledged_(acknowledged),
      vet_batch_(std::move(vet_batch)) {
  upsert_.set_format(kEventFormat);
  upsert_.set_source(source);
  upsert_.set_replica_id(ledger.head().replica_id());
  deletion_ = upsert_;
}

void Outbox::send_document(const Unid& unid, state::Entry& entry, v1::Operation operation, Document& document,
                           std::string_view encoded) {
  constexpr std::size_t kFieldPrefixBytes = 6;
  upsert_.set_changed_items_uncertain(operation == v1::UPDATE && entry.in_flight());
  const std::uint32_t pieces_in_log = stamp(entry, operation, upsert_);
  upsert_.clear_document();
  upsert_.clear_pieces();
  if (pieces_in_log == 0 && document.attachments().empty() &&
      upsert_.ByteSizeLong() + kFieldPrefixBytes + encoded.size() <= stream::kRecordBytes) {
    batch_.add(upsert_, document, encoded);
    count_and_record(unid, entry);
  } else {
    const Loan loan(upsert_, document);
    send(unid, entry, upsert_, pieces_in_log);
  }
  upsert_.clear_changed_items();
}

void Outbox::send_deletion(const Unid& unid, state::Entry& entry) {
  describe_deleted(unid, entry, deletion_);
  send(unid, entry, deletion_, stamp(entry, v1::DELETE, deletion_));
}

// Gives both the next version. Returns how many pieces of earlier events the log may hold.
std::uint32_t Outbox::stamp(state::Entry& entry, v1::Operation operation, Event& event) {
  broken_ = true;
  state::Head& head = ledger_.head();
  const bool in_flight = entry.in_flight() || entry.version() > head.acknowledged_version();
  const std::uint32_t pieces_in_log = std::max(entry.pieces(), in_flight ? entry.earlier_pieces() : 0);
  head.set_last_version(head.last_version() + 1);
  // Its version, being above the acknowledged one, is what marks the entry as in flight from here on.
  entry.set_version(head.last_version());
  entry.set_operation(operation);
  entry.set_in_flight(false);
  entry.set_earlier_pieces(pieces_in_log);

  event.set_operation(operation);
  event.set_version(entry.version());
  event.clear_former_places();
  for (int i = 0; i + 1 < entry.places_size(); ++i) *event.add_former_places() = entry.places(i);
  return pieces_in_log;
}

void Outbox::send(const Unid& unid, state::Entry& entry, Event& event, std::uint32_t pieces_in_log) {
  stream::Split split(event);
  entry.set_pieces(split.count());
  if (split.count() == 0 && pieces_in_log == 0) {
    batch_.add(event);
  } else {
    // Batches leave before the last piece is added, and the entry must be durable before the first does.
    ledger_.put(unid, entry);
    add_with_pieces(event, split, pieces_in_log);
  }
  count_and_record(unid, entry);
}

void Outbox::count_and_record(const Unid& unid, state::Entry& entry) {
  batched_version_ = entry.version();
  if (weigh_) weigh_(entry.pieces() > 0 ? kBatchBytes : batch_[batch_.size() - 1].bytes.size());

  ++count_of(entry.operation(), batched_);
  record(unid, entry);
}

void Outbox::add_with_pieces(const Event& event, stream::Split& split, std::uint32_t pieces_in_log) {
  Event piece = stream::piece_of(event);
  // Tombstones go first, so that a ledger which learns of the event from the log knows that they are there.
  for (std::uint32_t index = split.count(); index < pieces_in_log; ++index) {
    piece.mutable_piece()->set_index(index);
    batch_.add_tombstone(piece);
  }
  batch_.add(event);
  while (split.next(*piece.mutable_piece())) {
    if (batch_.bytes() >= kBatchBytes) dispatch(launch_);
    batch_.add(piece);
  }
}

void Outbox::record(const Unid& unid, state::Entry& entry) {
  broken_ = true;
  ledger_.put(unid, entry);
  if (ledger_.uncommitted() >= batch_size_ || batch_.bytes() >= kBatchBytes) dispatch(launch_);
  broken_ = false;
}

void Outbox::flush() {
  if (ledger_.uncommitted() > 0) dispatch(std::launch::deferred);
  await_acknowledgement();
  keep_refused_in_flight();
}

void Outbox::send_heartbeat(const v1::Heartbeat& heartbeat) {
  flush();
  Event event;
  event.set_format(kEventFormat);
  event.set_source(upsert_.source());
  event.set_replica_id(upsert_.replica_id());
  event.set_operation(v1::HEARTBEAT);
  *event.mutable_heartbeat() = heartbeat;
  event.mutable_heartbeat()->set_last_version(ledger_.head().acknowledged_version());
  stream::EventBatch batch;
  batch.add(event);
  writer_.append(batch);
  *ledger_.head().mutable_log() = position_of(writer_.flush());
}

void Outbox::dispatch(std::launch launch) {
  // While the log is busy with the batch before, this thread would only wait, so it writes the ledger itself.
  const bool log_is_busy =
      sending_.valid() && sending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  if (!log_is_busy) await_acknowledgement();
  vet_batch_();
  state::Head& head = ledger_.head();
  if (head.distrust().empty()) head.set_distrust("the last run did not finish");
  ledger_.seal();
  if (log_is_busy) ledger_.write_sealed();
  await_acknowledgement();
  std::swap(batch_, leaving_);
  batch_.clear();
  const bool has_events = leaving_.size() > 0;
  sending_ = std::async(launch, [this, has_events] {
    ledger_.write_sealed();
    if (has_events) deliver();
  });
  if (!has_events) return;
  sent_ = std::exchange(batched_, {});
  sent_version_ = batched_version_;
}

void Outbox::deliver() {
  try {
    log_end_ = writer_.deliver(leaving_);
  } catch (const stream::RecordsRefused& refusal) {
    if (refusal_.empty()) refusal_ = refusal.what();
    for (const std::string& text : refusal.unids) {
      if (const auto unid = Unid::parse(text)) refused_.insert(*unid);
    }
    log_end_ = writer_.flush();
  }
}

void Outbox::await_acknowledgement() {
  if (!sending_.valid()) return;
  // After a batch that failed, the acknowledgement of a later one would settle both.
  const bool was_broken = std::exchange(broken_, true);
  sending_.get();
  broken_ = was_broken;
  if (sent_.total() == 0) return;
  *ledger_.head().mutable_log() = position_of(log_end_);
  if (refused_.empty()) ledger_.head().set_acknowledged_version(sent_version_);
  acknowledged_ += std::exchange(sent_, {});
}

// Not before a flush, because until then the caller may hold a copy of such an entry.
void Outbox::keep_refused_in_flight() {
  if (refused_.empty()) return;
  state::Entry entry;
  for (const Unid& unid : refused_) {
    if (!ledger_.find(unid, entry)) continue;
    entry.set_in_flight(true);
    ledger_.put(unid, entry);
    --count_of(entry.operation(), acknowledged_);
    marked_refused_.push_back(unid);
  }
  refused_.clear();
  ledger_.head().set_acknowledged_version(sent_version_);
}

state::LogPosition position_of(const stream::Bookmark& bookmark) {
  state::LogPosition position;
  position.set_log_id(bookmark.log_id);
  for (const auto& [partition, next] : bookmark.partitions) {
    state::LogPosition::Next& out = *position.add_partitions();
    out.set_partition(static_cast<std::int32_t>(partition));
    out.set_offset(static_cast<std::int64_t>(next.offset));
    out.set_history(next.history);
  }
  return position;
}

stream::Bookmark bookmark_of(const state::LogPosition& position) {
  stream::Bookmark bookmark{.log_id = position.log_id()};
  for (const auto& next : position.partitions()) {
    bookmark.partitions[stream::Partition{next.partition()}] = {.offset = stream::Offset{next.offset()},
                                                                .history = next.history()};
  }
  return bookmark;
}

}  // namespace notestream::cdc
