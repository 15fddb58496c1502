#include "app/agent/sync.h"

#include <malloc.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "app/agent/capture.h"
#include "app/agent/designs.h"
#include "app/agent/feeder.h"
#include "app/agent/status/lone_tracker.h"
#include "base/log.h"
#include "sinks/mending.h"

namespace notestream::app {
namespace {

// A run is large from this many bytes of events on, where each counts as 1 KB at least.
constexpr std::size_t kLargeWeight = std::size_t{1} << 20U;
constexpr std::size_t kLeastWeight = 1024;

// An open job. It runs in rounds: the detector on this thread and a feeder for each target, until the work is
// done or a target needs a resync.
class Pipeline {
 public:
  Pipeline(Job& job, unsigned parts, Activity& activity, Tracker& tracker, std::deque<Lane>& lanes,
           Turn* turn)
      : job_(job),
        settings_(job.source),
        has_detector_((parts & kDetector) != 0),
        activity_(activity),
        tracker_(tracker),
        lanes_(lanes),
        turn_(turn) {
    settings_.source.stop = activity.reading.stop_token();
    settings_.detector.on_log_ready = [this] { start_feeders(); };
    if (turn == nullptr) return;
    settings_.detector.on_event = [this](std::size_t bytes) { return weigh(bytes); };
    settings_.detector.first_heartbeat = turn->heartbeat_at;
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() {
    finish_.request_stop();
    if (turn_ != nullptr && capture_) turn_->heartbeat_at = capture_->next_heartbeat();
  }

  void run() {
    open();
    // Each target needs one resync at most, unless the log is replaced again and again, which --follow
    // allows.
    for (std::size_t resyncs = 0;; ++resyncs) {
      const std::string mismatch = round([this] { detect(); });
      if (mismatch.empty()) return;
      if (resyncs >= lanes_.size() && !settings_.follow) throw Error("{}", mismatch);
      log::debug("{}", mismatch);
      if (!heal()) throw Error("{}", mismatch);
    }
  }

 private:
  void open() {
    try {
      log_ = stream::open_log(settings_.log);
      if (!has_detector_) return;
      for (Settings& target : job_.targets) add_designs(target);
      capture_.emplace(settings_, *log_, activity_, &tracker_);
      if (turn_ != nullptr) turn_->source_opened = true;
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      tracker_.source_failed(error.what());
      // What the log holds does not depend on the source.
      if (log_ && std::ranges::any_of(lanes_, &Lane::behind)) round([this] { start_feeders(); });
      throw;
    }
  }

  // Once for each job, however often it is opened.
  void add_designs(Settings& target) {
    if (!target.design_columns) return;
    target.source.stop = settings_.source.stop;
    open_with_designs(target, activity_.reading);
    target.design_columns = false;
  }

  // Gives the reason for a resync, if one is needed.
  std::string round(const std::function<void()>& lead) {
    finish_ = {};
    wants_resync_ = false;
    const auto finish = [this] { finish_.request_stop(); };
    const std::stop_callback on_stop(activity_.reading.stop_token(), finish);
    const std::stop_callback on_finish(turn_ != nullptr ? turn_->finish.get_token() : std::stop_token(),
                                       finish);
    feeders_.clear();
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      feeders_.emplace_back(
          job_.targets[i], i, lanes_[i],
          Feeder::Context{*log_, activity_, tracker_, turn_, has_detector_, finish_, wants_resync_});
    }
    std::string mismatch;
    std::exception_ptr error;
    in_round_ = true;
    try {
      lead();
    } catch (const cdc::ResyncNeeded& need) {
      if (lanes_.empty()) throw;
      mismatch = need.what();
      all_need_resync_ = true;
    } catch (const TargetOnOtherLog& other) {
      mismatch = other.what();
    } catch (const Stopped&) {
      if (!wants_resync_ || activity_.reading.stop_requested()) error = std::current_exception();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    in_round_ = false;
    finish();
    for (Feeder& feeder : feeders_) {
      const std::exception_ptr ended_by = feeder.join();
      if (!error) error = ended_by;
    }
    if (error) std::rethrow_exception(error);
    return mismatch.empty() && wants_resync_ ? "the target was filled from another log" : mismatch;
  }

  void detect() {
    const auto before_poll = [this] {
      run_weight_ = 0;
      if (turn_ == nullptr) return;
      turn_->polling = true;
      turn_->before_poll();
    };
    const auto after_delivery = [this] {
      start_feeders();
      if (turn_ == nullptr) return;
      turn_->after_delivery();
      turn_->polling = false;
      turn_->on_rest();
    };
    before_poll();
    if (!capture_) {
      // So that a single pass reads no more than the log holds now.
      if (!settings_.follow) finish_.request_stop();
      after_delivery();
      while (!finish_.stop_requested()) Task(finish_.get_token()).sleep(std::chrono::hours(1));
    } else if (settings_.follow) {
      capture_->follow(
          finish_.get_token(),
          {.before_poll = before_poll, .after_delivery = after_delivery, .retry = turn_ == nullptr});
    } else {
      capture_->run();
      after_delivery();
    }
  }

  // Not before the log exists, so that bad input leaves no empty target behind.
  void start_feeders() {
    if (!in_round_) return;
    for (Feeder& feeder : feeders_) feeder.start();
  }

  bool weigh(std::size_t bytes) {
    const std::size_t weight = std::max(bytes, kLeastWeight);
    if (run_weight_ == 0) turn_->worked_at = steady_now();
    run_weight_ += weight;
    turn_weight_ += weight;
    if (turn_weight_ >= kLargeWeight) turn_->worn = true;
    if (in_round_ && wants_resync_) return false;
    if (run_weight_ < kLargeWeight) return true;
    run_weight_ = 0;
    // A resync that is interrupted starts again from the beginning.
    turn_->deferred = !turn_->may_grow(!in_round_);
    return !turn_->deferred;
  }

  // False when no target that needs a resync could be reached.
  bool heal() {
    const bool all = std::exchange(all_need_resync_, false);
    for (Lane& lane : lanes_) lane.needs_resync = lane.needs_resync || all;
    if (turn_ != nullptr) turn_->polling = true;
    bool healed = false;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      if (lanes_[i].needs_resync && heal(i)) healed = true;
    }
    // The other targets go on, unless it is the detector that cannot.
    return healed || !all;
  }

  bool heal(std::size_t target) {
    const sinks::SinkOptions& options = job_.targets[target].sink;
    log::warn("{} cannot go on from this log: starting a resync", sinks::describe_target(options.url));
    std::optional<sinks::Sink> sink;
    try {
      sink.emplace(options);
      run_weight_ = 0;
      if (capture_) capture_->heal(*sink);
    } catch (const Stopped&) {
      throw;
    } catch (const cdc::LoginRefused&) {
      throw;
    } catch (const std::exception& error) {
      feeders_[target].fail(error, turn_ == nullptr);
      if (turn_ == nullptr) throw;
      return false;
    }
    lanes_[target].needs_resync = false;
    lanes_[target].error.clear();
    lanes_[target].retry_at = {};
    return true;
  }

  Job& job_;
  Settings settings_;
  bool has_detector_;
  Activity& activity_;
  Tracker& tracker_;
  std::deque<Lane>& lanes_;
  Turn* turn_;
  std::unique_ptr<stream::Log> log_;
  std::optional<Capture> capture_;

  std::size_t run_weight_ = 0;  // Since the run began, or last asked for the permit.
  std::size_t turn_weight_ = 0;
  bool in_round_ = false;
  bool all_need_resync_ = false;
  std::atomic<bool> wants_resync_ = false;
  std::stop_source finish_;
  std::deque<Feeder> feeders_;
};

}  // namespace

void run_alone(Job& job, unsigned parts, Activity& activity, Tracker& tracker) {
  // Both halves start a thread for each batch, and each of malloc's arenas would keep what it once held.
  if ((parts & kDetector) != 0 && !job.targets.empty()) mallopt(M_ARENA_MAX, 2);
  std::deque<Lane> lanes(job.targets.size());
  for (Lane& lane : lanes) lane.backoff = Backoff();
  Pipeline(job, parts, activity, tracker, lanes, nullptr).run();
}

void run_turn(Job& job, unsigned parts, Activity& activity, Tracker& tracker, Turn& turn) {
  Pipeline(job, parts, activity, tracker, turn.lanes, &turn).run();
}

void resync(const Settings& settings, Activity& activity) {
  const auto log = stream::open_log(settings.log);
  LoneTracker status(job_of(settings), kDetector | kSink);
  Capture capture(settings, *log, activity, &status.tracker());
  if (settings.sink.url.empty()) {
    capture.resync(nullptr);
    return;
  }
  sinks::restore_dropped(settings.sink);
  {
    sinks::Sink sink(settings.sink);
    capture.resync(&sink);
  }
  // What the detector has freed would otherwise stay with the process, beside the sink's batches.
  malloc_trim(0);
  Applier(settings, *log, activity, {.tracker = &status.tracker()}).drain();
}

std::string dead_letters_fault(const sinks::Applied& applied) {
  const std::uint64_t letters = applied.tally[sinks::kDeadLetters];
  if (letters == 0) return {};
  return fmt::format("{} of the log's records could not be decoded: see the table _notestream_dead_letters",
                     letters);
}

}  // namespace notestream::app
