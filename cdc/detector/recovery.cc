#include "cdc/detector/recovery.h"

#include <algorithm>

#include "base/log.h"
#include "cdc/detector/digest.h"
#include "cdc/detector/entries.h"
#include "cdc/detector/outbox.h"
#include "stream/event_reader.h"

namespace notestream::cdc {
namespace {

void put_in_batches(state::Ledger& ledger, const Unid& unid, state::Entry& entry, const Task& task) {
  constexpr std::size_t kBatchSize = 20'000;
  ledger.put(unid, entry);
  if (ledger.uncommitted() < kBatchSize) return;
  ledger.commit();
  task.throw_if_stopped();
}

// Only when nothing is unacknowledged.
void raise_version(state::Head& head, std::uint64_t version) {
  head.set_last_version(std::max(head.last_version(), version));
  head.set_acknowledged_version(head.last_version());
}

void adopt(state::Head& head, state::Entry& entry, Event& event, Digest& digest) {
  Document& document = *event.mutable_document();
  const bool deleted = event.operation() == v1::DELETE;
  const std::uint64_t hash = deleted ? 0 : digest.take(document);
  // An event does not say when its note was modified in the file, so other content must be read again.
  if (hash != entry.content_hash()) set_revision(entry, {.sequence = document.sequence()});
  for (const Place& place : event.former_places()) move_to(entry, place);
  set_times_and_place(entry, document);
  if (deleted) {
    set_gone(head, entry, std::max(event.deletion().reason(), Deletion::STUB),
             instant_of(event.deletion().time()));
  } else {
    set_live(head, entry);
    digest.store(document, entry);
  }
  entry.set_version(event.version());
  entry.set_operation(event.operation());
  entry.set_in_flight(false);
}

void catch_up(state::Ledger& ledger, stream::Reader& reader, const Task& task) {
  state::Head& head = ledger.head();
  Event event;
  state::Entry entry;
  Digest digest(ledger);
  std::uint64_t newest = 0;
  std::uint64_t unknown = 0;
  const std::uint64_t known_version = head.last_version();
  const auto take_in = [&](Event& change, bool whole) {
    if (whole && change.version() > known_version) ++unknown;
    if (change.version() > newest && !change.replica_id().empty()) {
      newest = change.version();
      head.set_replica_id(change.replica_id());
    }
    raise_version(head, change.version());
    const Unid unid = Unid::parse(change.document().unid()).value_or(Unid());
    ledger.find(unid, entry);
    if (change.version() < entry.version()) return;
    if (head.distrust().empty()) head.set_distrust("the state was behind the log");
    // An assembled event no longer has the count, which was noted when it began.
    if (!whole || change.version() > entry.version()) entry.set_pieces(change.pieces().count());
    adopt(head, entry, change, digest);
    entry.set_in_flight(!whole);
    put_in_batches(ledger, unid, entry, task);
  };
  stream::EventReader events(reader);
  events.on_split_event([&](Event& change) { take_in(change, false); });
  while (const auto read = events.next(event)) {
    if (read->kind == stream::EventReader::Entry::Kind::kHeartbeat)
      raise_version(head, event.heartbeat().last_version());
    // Reporting a record that is no event is up to the sinks.
    if (read->kind == stream::EventReader::Entry::Kind::kChange) take_in(event, true);
  }
  if (unknown > 0) log::warn("the state was lost or restored: took in {} events from the log", unknown);
}

// Null unless the log still has the history that ends at `known`.
std::unique_ptr<stream::Reader> continue_from(stream::Log& log, const stream::Bookmark& known,
                                              const Task& task) {
  try {
    return log.reader(known, task);
  } catch (const stream::LogMismatch& mismatch) {
    log::debug("{}", mismatch.what());
    return nullptr;
  }
}

// Sorts the target's rows a stretch at a time, since the ledger finds neighbours many times faster.
void in_ledger_order(const TargetContents& target,
                     const std::function<void(const Unid&, const Place&)>& visit) {
  constexpr std::size_t kMostRows = 500'000;
  constexpr std::size_t kMostPlaces = 10'000;
  std::vector<std::pair<Unid, std::uint32_t>> rows;
  std::vector<Place> places;
  const auto visit_sorted = [&] {
    std::ranges::sort(rows);
    for (const auto& [unid, place] : rows) visit(unid, places[place]);
    rows.clear();
    places.clear();
  };
  target.for_each_live_row([&](const Unid& unid, const Place& place) {
    const auto is_this = [&](const Place& other) {
      return other.kind() == place.kind() && other.form() == place.form();
    };
    if (places.empty() || !is_this(places.back())) places.push_back(place);
    rows.emplace_back(unid, places.size() - 1);
    if (rows.size() == kMostRows || places.size() == kMostPlaces) visit_sorted();
  });
  visit_sorted();
}

}  // namespace

void flag_unacknowledged(state::Ledger& ledger, const Task& task) {
  state::Head& head = ledger.head();
  if (head.acknowledged_version() == head.last_version()) return;
  ledger.for_each([&](const Unid& unid, state::Entry& entry) {
    if (entry.version() <= head.acknowledged_version()) return;
    entry.set_in_flight(true);
    put_in_batches(ledger, unid, entry, task);
  });
  head.set_acknowledged_version(head.last_version());
  ledger.commit();
}

void align_with_log(state::Ledger& ledger, stream::Log& log, const stream::Bookmark& end, Purpose purpose,
                    const Task& task) {
  state::Head& head = ledger.head();
  const stream::Bookmark known = bookmark_of(head.log());
  if (known == end) return;

  stream::Bookmark beginning = end;
  for (auto& [partition, next] : beginning.partitions) next = {};
  std::unique_ptr<stream::Reader> reader = continue_from(log, head.has_log() ? known : beginning, task);
  const bool replaced = !reader;
  if (replaced) reader = continue_from(log, beginning, task);
  if (!reader) {
    // The lost events may be of documents that are gone, and may have had any version.
    if (purpose != Purpose::kResync) {
      throw ResyncNeeded(
          "the state is behind its log, which has lost its oldest records: run `notestream resync SOURCE "
          "--to URL` "
          "for each target");
    }
    raise_version(head, std::chrono::microseconds(now().time_since_epoch()).count());
    reader = log.reader({}, task);
  }
  catch_up(ledger, *reader, task);
  if (replaced) {
    log::warn("the log is not the one that this state last wrote to: sending every document again");
    head.set_resend_below(head.last_version() + 1);
    head.set_distrust("the log is new");
  }
  *head.mutable_log() = position_of(end);
  ledger.commit();
}

void prepare_resync(state::Ledger& ledger, const TargetContents& target, const Task& task) {
  state::Head& head = ledger.head();
  raise_version(head, target.highest_version);
  head.set_resend_below(head.last_version() + 1);
  head.clear_since_request();
  prepare_repair(ledger, target, task);
}

void prepare_repair(state::Ledger& ledger, const TargetContents& target, const Task& task) {
  state::Head& head = ledger.head();
  head.set_distrust("a resync or a repair was asked for");
  raise_version(head, target.highest_version);

  state::Entry entry;
  const auto enter = [&](const Unid& unid, const Place& place) {
    if (!ledger.find(unid, entry)) set_live(head, entry);
    const int places = entry.places_size();
    if (std::ranges::none_of(entry.places(), [&](const Place& known) { return same_place(known, place); })) {
      *entry.add_places() = place;
      if (places > 0) entry.mutable_places()->SwapElements(places - 1, places);
    }
    entry.set_in_flight(true);
    put_in_batches(ledger, unid, entry, task);
  };
  if (target.for_each_live_row) in_ledger_order(target, enter);
  ledger.commit();
}

}  // namespace notestream::cdc
