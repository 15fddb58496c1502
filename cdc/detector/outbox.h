#pragma once

#include <functional>
#include <future>
#include <set>
#include <string>

#include "cdc/detector/outcome.h"
#include "state/ledger.h"
#include "stream/log.h"
#include "stream/pieces.h"

namespace notestream::cdc {

// Turns changed entries into events, a batch at a time, and keeps the order that survives a crash: the
// entries are durable and in flight before their events are sent, and settled only once the log has
// acknowledged them. Another thread commits and sends one batch while the next is being filled.
class Outbox {
 public:
  // `vet_batch` is called before each batch is committed, and may throw.
  Outbox(const std::string& source, std::size_t batch_size, std::launch launch, state::Ledger& ledger,
         stream::Writer& writer, Changes& acknowledged, std::function<void()> vet_batch);

  // `weigh` is told about the size of each event, and must not throw.
  void weigh_with(std::function<void(std::size_t)> weigh) { weigh_ = std::move(weigh); }

  // `entry` already describes the new state. `encoded` is the document without the content of its
  // attachments. A large document loses its largest values.
  void send_document(const Unid& unid, state::Entry& entry, v1::Operation operation, Document& document,
                     std::string_view encoded);
  // To be filled before send_document(), which empties it.
  auto& changed_items() { return *upsert_.mutable_changed_items(); }
  void send_deletion(const Unid& unid, state::Entry& entry);
  // Enters it in the ledger without an event.
  void record(const Unid& unid, state::Entry& entry);

  // Returns when every event is acknowledged. The caller commits the ledger, which settles the last batch.
  void flush();
  // Flushes, and returns when the log has acknowledged this too.
  void send_heartbeat(const v1::Heartbeat& heartbeat);
  // A call has thrown, so the ledger's uncommitted changes must not be committed.
  bool broken() const { return broken_; }
  // After flush(): the documents that the log refused, which stay in flight, and the first reason.
  const std::vector<Unid>& refused() const { return marked_refused_; }
  const std::string& refusal() const { return refusal_; }

 private:
  std::uint32_t stamp(state::Entry& entry, v1::Operation operation, Event& event);
  void send(const Unid& unid, state::Entry& entry, Event& event, std::uint32_t pieces_in_log);
  void count_and_record(const Unid& unid, state::Entry& entry);
  void add_with_pieces(const Event& event, stream::Split& split, std::uint32_t pieces_in_log);
  void dispatch(std::launch launch);
  void deliver();
  void await_acknowledgement();
  void keep_refused_in_flight();

  std::size_t batch_size_;
  std::launch launch_;
  state::Ledger& ledger_;
  stream::Writer& writer_;
  Changes& acknowledged_;
  std::function<void()> vet_batch_;
  std::function<void(std::size_t)> weigh_;

  Event upsert_;
  Event deletion_;
  stream::EventBatch batch_;
  Changes batched_;
  Changes sent_;
  // Of the last event that is wholly, with its pieces, in the batch or before it; and with the writer.
  std::uint64_t batched_version_ = 0;
  std::uint64_t sent_version_ = 0;
  std::vector<Unid> marked_refused_;
  bool broken_ = false;
  // Until `sending_` has ended, it alone uses these and the writer. It is last, as its destructor waits.
  stream::EventBatch leaving_;
  stream::Bookmark log_end_;
  std::set<Unid> refused_;  // Not yet marked in the ledger.
  std::string refusal_;
  std::future<void> sending_;
};

state::LogPosition position_of(const stream::Bookmark& bookmark);
stream::Bookmark bookmark_of(const state::LogPosition& position);

}  // namespace notestream::cdc
