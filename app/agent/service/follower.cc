#include "app/agent/service/follower.h"

#include <malloc.h>

#include <algorithm>

#include "app/agent/sync.h"
#include "base/log.h"
#include "base/log_context.h"

namespace notestream::app {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// It doubles each time, since a run that resumes first has to pass over what it has done.
constexpr auto kFirstSlice = 15s;
constexpr int kMostDoublings = 10;
// An opening costs some 20 ms of CPU time. These two keep the cost of turns that find nothing from growing
// with the count of sources.
constexpr milliseconds kHeartbeatPerJob = 3s;
constexpr milliseconds kRestPerUnwatchedJob = 100ms;

bool is_server(const Settings& settings) { return settings.source.location.find("://") != std::string::npos; }

std::string login_of(const cdc::SourceOptions& source) {
  const std::string server =
      source.location.substr(0, source.location.find('/', source.location.find("://") + 3));
  return fmt::format("{}\n{}\n{}\n{}", server, source.user, source.notes.id_file.string(), source.password);
}

}  // namespace

struct Follower::Open {
  Open(std::deque<Lane>& lanes, bool is_urgent) : turn{.lanes = lanes}, urgent(is_urgent) {}

  std::stop_source stop;
  Activity activity{stop.get_token()};
  Turn turn;
  bool urgent;
  Stamp stamp;  // From before the present poll.
  std::atomic<bool> delivered = false;
  bool stopped = false;
  bool login_refused = false;
  std::string error;
  std::atomic<bool> ended = false;
  std::jthread thread;
};

Follower::Follower(Job job, std::shared_ptr<Tracker> tracker, Commons& commons, double phase)
    : job_(std::move(job)),
      tracker_(std::move(tracker)),
      commons_(commons),
      phase_(phase),
      heartbeat_(job_.source.detector.heartbeat),
      lanes_(job_.targets.size()) {
  const Settings& settings = job_.source;
  if (!has_detector()) {
    if (settings.log.brokers.empty()) watched_ = settings.log.folder;
  } else if (is_server(settings)) {
    login_ = login_of(settings.source);
  } else {
    watched_ = settings.source.location;
    ledger_mark_ = settings.folder().ledger() / "CURRENT";
  }
}

Follower::~Follower() {
  if (open_) interrupt();
  if (open_ && open_->thread.joinable()) open_->thread.join();
  open_.reset();
  commons_.permit.release(name());
  commons_.permit.leave_queue(name());
}

Stamp Follower::stamp() const { return has_detector() ? Stamp::of_source(watched_) : Stamp::of(watched_); }

bool Follower::awaits_permit() const { return deferred_ || std::ranges::any_of(lanes_, &Lane::deferred); }

bool Follower::is_done() const {
  return job_.paused || locked_out_ || (!open_ && polled_ && !awaits_permit());
}

std::optional<Follower::Need> Follower::need(SteadyTime now, const std::string& next_for_permit) {
  const bool follows = job_.source.follow;
  if (job_.paused || locked_out_) {
    look_at_ = SteadyTime::max();
    return std::nullopt;
  }
  if (now >= look_at_) look(now);
  if (next_for_permit == name()) return Need{.urgent = true, .since = {}};
  if (deferred_ || (!follows && polled_)) return std::nullopt;
  if (changed_at_) return Need{.urgent = in_sync_, .since = *changed_at_};
  return now >= due_at_ ? std::optional(Need{.since = due_at_}) : std::nullopt;
}

void Follower::look(SteadyTime now) {
  // On the clock's multiples, so that one waking serves all sources.
  const auto interval = std::max(job_.source.interval, 10ms);
  look_at_ = now - (now.time_since_epoch() % interval) + interval;
  if (!job_.source.follow || !is_watched() || !polled_ || changed_at_) return;
  if (!seen_.vouches_for(stamp()) || Stamp::of(ledger_mark_).digest != ledger_seen_) {
    changed_at_ = now;
  } else if (has_detector() && result_.error.empty()) {
    tracker_->seen_unchanged();
  }
}

void Follower::note_waiting() {
  const bool has_work = !polled_ || changed_at_;
  if (has_work && result_.error.empty() && !std::exchange(shown_waiting_, true)) tracker_->waiting();
}

void Follower::lock_out(const std::string& error) {
  if (std::exchange(locked_out_, true)) return;
  commons_.permit.leave_queue(name());
  if (result_.error == error) return;
  result_.error = "not tried, since the server refused this login for another source: " + error;
  tracker_->source_failed(result_.error);
}

void Follower::forgive() {
  if (open_) return;
  if (locked_out_ || result().has_failed()) due_at_ = steady_now();
  if (locked_out_) deferred_ = false;
  locked_out_ = false;
  look_at_ = {};
  for (Lane& lane : lanes_) lane.retry_at = {};
}

bool Follower::may_grow(bool to_the_end) {
  Permit::Request request{.job = name(), .urgent = (in_sync_ || open_->delivered) && slices_ == 0};
  if (!to_the_end)
    request.slice = kFirstSlice * (1U << static_cast<unsigned>(std::min<int>(slices_, kMostDoublings)));
  const Permit::Answer answer = commons_.permit.ask(request, steady_now());
  if (answer != Permit::Answer::kSliceOver) {
    slice_over_ = false;
  } else if (!slice_over_.exchange(true)) {
    ++slices_;
  }
  return answer == Permit::Answer::kGranted;
}

void Follower::open(bool urgent) {
  Settings& settings = job_.source;
  const bool stretch = commons_.crowded && !settings.service.heartbeat_is_set;
  settings.detector.heartbeat =
      stretch ? std::max(heartbeat_, kHeartbeatPerJob * static_cast<int>(commons_.jobs)) : heartbeat_;
  open_ = std::make_unique<Open>(lanes_, urgent);
  Open& open = *open_;
  Turn& turn = open.turn;
  turn.crowded = commons_.crowded;
  turn.heartbeat_at = heartbeat_at_;
  turn.polling = true;
  turn.may_grow = [this](bool to_the_end) { return may_grow(to_the_end); };
  turn.before_poll = [this, &open] {
    if (is_watched()) open.stamp = stamp();
  };
  turn.after_delivery = [&open] { open.delivered = true; };
  turn.on_rest = commons_.wake;
  for (Lane& lane : lanes_) lane.busy = true;
  if (commons_.permit.next() == name()) may_grow(false);
  changed_at_.reset();
  shown_waiting_ = false;
  open.thread = std::jthread([this, &open] { run(open); });
}

void Follower::run(Open& open) {
  const log::SourceScope scope(name());
  try {
    // For a source that cannot even be opened.
    open.turn.before_poll();
    run_turn(job_, commons_.parts, open.activity, *tracker_, open.turn);
  } catch (const Stopped&) {
    open.stopped = true;
  } catch (const cdc::LoginRefused& error) {
    open.login_refused = true;
    open.error = error.what();
  } catch (const std::exception& error) {
    open.error = error.what();
  }
  if (open.turn.worn) malloc_trim(0);
  open.ended = true;
  commons_.wake();
}

bool Follower::is_urgent() const { return open_->urgent; }

bool Follower::is_resting() const {
  return !open_->turn.polling &&
         std::ranges::none_of(lanes_, [](const Lane& lane) { return lane.busy.load(); });
}

bool Follower::is_worn() const { return open_->turn.worn; }

bool Follower::is_closing() const {
  return open_->turn.finish.stop_requested() || open_->stop.stop_requested();
}

bool Follower::has_opened_source() const { return open_->turn.source_opened; }

SteadyTime Follower::worked_at() const { return open_->turn.worked_at; }

void Follower::finish() { open_->turn.finish.request_stop(); }

void Follower::interrupt() { open_->stop.request_stop(); }

bool Follower::has_ended() const { return open_->ended; }

std::optional<std::string> Follower::close() {
  open_->thread.join();
  const std::unique_ptr<Open> open = std::move(open_);
  commons_.permit.release(name());
  const cdc::Outcome& captured = open->activity.captured;
  result_.changes += captured.changes;
  result_.tally.add(captured.tally);
  result_.failed = captured.failed;
  if (open->turn.source_opened) result_.since = open->activity.since;
  if (!open->stopped || open->delivered) result_.error = open->error;

  deferred_ = open->stopped && open->turn.deferred;
  polled_ = !open->stopped;
  in_sync_ = in_sync_ || open->delivered;
  seen_ = open->stamp;
  ledger_seen_ = Stamp::of(ledger_mark_).digest;
  if (!open->error.empty()) {
    for (Lane& lane : lanes_) lane.deferred = lane.deferred && open->turn.source_opened;
  }
  if (awaits_permit()) {
    // Keeps its place in the queue, or takes one.
    commons_.permit.enqueue({.job = name(), .urgent = in_sync_ && slices_ == 0});
    if (deferred_) note_waiting();
  } else {
    commons_.permit.leave_queue(name());
    slices_ = 0;
  }
  plan(*open, steady_now());
  return open->login_refused ? std::optional(open->error) : std::nullopt;
}

void Follower::plan(const Open& open, SteadyTime now) {
  const Settings& settings = job_.source;
  const log::SourceScope scope(name());
  const milliseconds heartbeat = settings.detector.heartbeat;
  const bool first_heartbeat = heartbeat_at_ == SteadyTime() && open.turn.heartbeat_at != SteadyTime();
  heartbeat_at_ = open.turn.heartbeat_at;
  if (first_heartbeat && commons_.crowded)
    heartbeat_at_ -= std::chrono::duration_cast<milliseconds>(heartbeat * phase_);

  if (open.delivered) backoff_.reset();
  if (!open.error.empty()) {
    if (open.login_refused && settings.follow) {
      log::error("{} (not trying again before a reload)", open.error);
    } else if (settings.follow) {
      due_at_ = now + backoff_.next_after(Error("{}", open.error));
    } else {
      log::error("{}", open.error);
    }
    return;
  }
  // It stays open while there is room.
  if (open.stopped || !commons_.crowded) {
    due_at_ = now;
    return;
  }
  due_at_ = SteadyTime::max();
  const auto not_after = [&](SteadyTime time) {
    due_at_ = std::min(due_at_, std::max(time, now + settings.interval));
  };
  if (!is_watched()) {
    const bool worked = open.turn.worked_at.load() != SteadyTime();
    not_after(worked ? now : now + (kRestPerUnwatchedJob * static_cast<int>(commons_.unwatched_jobs)));
  }
  if (has_detector() && heartbeat > 0ms) not_after(heartbeat_at_);
  if (const auto compared = open.activity.compared_at)
    not_after(now + (*compared + settings.detector.compare_every - notestream::now()));
  for (const Lane& lane : lanes_) {
    if ((lane.behind || lane.needs_resync) && !lane.deferred) not_after(lane.retry_at);
  }
}

JobResult Follower::result() const {
  JobResult result = result_;
  result.name = name();
  result.paused = job_.paused;
  result.unfinished = !job_.source.follow && !is_done();
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    const Lane& lane = lanes_[i];
    result.tally.add(lane.applied.tally);
    result.targets.push_back({.target = sinks::describe_target(job_.targets[i].sink.url),
                              .events = lane.applied.events,
                              .error = lane.error.empty() ? dead_letters_fault(lane.applied) : lane.error});
  }
  return result;
}

}  // namespace notestream::app
