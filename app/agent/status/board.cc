#include "app/agent/status/board.h"

#include <atomic>
#include <map>
#include <mutex>

#include "app/agent/status/job_tracker.h"
#include "app/agent/status/presence.h"
#include "base/log.h"

namespace notestream::app {
namespace {

using Clock = std::chrono::steady_clock;
using Saving = JobTracker::Saving;
using Trackers = std::vector<std::shared_ptr<JobTracker>>;

// Between two writings of the process's own file, when only the times of success have moved.
constexpr std::chrono::seconds kPublishEvery(3);

}  // namespace

class Board::Impl {
 public:
  Impl() = default;
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    for (const auto& [name, tracker] : trackers_) attempt([&job = *tracker] { job.save(Saving::kAtExit); });
  }

  std::shared_ptr<Tracker> track(const Job& job, unsigned parts) {
    const std::lock_guard saving(saving_mutex_);
    const auto earlier = find(job.source.name);
    if (earlier) attempt([&] { earlier->save(Saving::kAtExit); });
    auto tracker = std::make_shared<JobTracker>(job, parts, agent_, earlier.get());
    places_.try_emplace(tracker->state(), tracker->state(), agent_);
    const std::lock_guard lock(mutex_);
    trackers_[job.source.name] = tracker;
    return tracker;
  }

  void forget(const std::string& name) {
    const std::lock_guard saving(saving_mutex_);
    if (const auto tracker = find(name)) attempt([&] { tracker->save(Saving::kForgotten); });
    const std::lock_guard lock(mutex_);
    trackers_.erase(name);
  }

  Trackers trackers() const {
    const std::lock_guard lock(mutex_);
    Trackers all;
    all.reserve(trackers_.size());
    for (const auto& [name, tracker] : trackers_) all.push_back(tracker);
    return all;
  }

  void tick() {
    const std::lock_guard saving(saving_mutex_);
    const Trackers all = trackers();
    bool saved = true;
    for (auto& [state, place] : places_) {
      Trackers here;
      for (const auto& tracker : all) {
        if (tracker->state().native() != state.native()) continue;
        tracker->read_log_end();
        if (tracker->may_leave_files()) here.push_back(tracker);
      }
      if (!here.empty() || place.published_at != Clock::time_point()) saved &= save(place, here);
    }
    if (saved) warned_ = false;
    last_tick_ = Clock::now();
  }

  Clock::time_point last_tick() const { return last_tick_; }

  void set_problems(std::vector<std::string> problems) {
    const std::lock_guard lock(mutex_);
    problems_ = std::move(problems);
  }

  std::vector<std::string> problems() const {
    const std::lock_guard lock(mutex_);
    return problems_;
  }

 private:
  // One state folder.
  struct Place {
    Place(const std::filesystem::path& state, const std::string& agent) : presence(state, agent) {}
    Presence presence;
    AgentRecord published;
    Clock::time_point published_at;
  };

  std::shared_ptr<JobTracker> find(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    const auto found = trackers_.find(name);
    return found == trackers_.end() ? nullptr : found->second;
  }

  // The work goes on without its status, and says so once.
  template <typename Write>
  bool attempt(const Write& write) {
    try {
      write();
      return true;
    } catch (const std::exception& error) {
      if (!std::exchange(warned_, true)) log::warn("the status is not saved: {}", error.what());
      return false;
    }
  }

  bool save(Place& place, const Trackers& trackers) {
    bool anew = false;
    if (!attempt([&] { anew = place.presence.hold(); })) return false;
    bool saved = true;
    for (const auto& tracker : trackers) {
      saved &= attempt([&] { tracker->save(anew ? Saving::kAll : Saving::kRoutine); });
    }
    saved &= attempt([&] { publish(place, trackers, anew); });
    place.presence.set_unsaved(!saved);
    return saved;
  }

  void publish(Place& place, const Trackers& trackers, bool anew) const {
    AgentRecord record{.problems = problems()};
    const bool urgent = anew || record.problems != place.published.problems;
    if (!urgent && Clock::now() - place.published_at < kPublishEvery) return;
    for (const auto& tracker : trackers) tracker->add_successes(record);
    if (urgent || record.successes != place.published.successes) place.presence.publish(record);
    place.published = std::move(record);
    place.published_at = Clock::now();
  }

  const std::string agent_ = new_agent_id();
  std::atomic<Clock::time_point> last_tick_ = Clock::now();

  // Held while files are written, and taken before the other, so that a snapshot never waits for the disk.
  std::mutex saving_mutex_;
  std::map<std::filesystem::path, Place> places_;
  bool warned_ = false;

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<JobTracker>> trackers_;
  std::vector<std::string> problems_;
};

Board::Board() : impl_(std::make_unique<Impl>()) {}
Board::~Board() = default;

std::shared_ptr<Tracker> Board::track(const Job& job, unsigned parts) { return impl_->track(job, parts); }
void Board::forget(const std::string& name) { impl_->forget(name); }

std::vector<SourceStatus> Board::snapshot() const {
  std::vector<SourceStatus> sources;
  for (const auto& tracker : impl_->trackers()) sources.push_back(tracker->status());
  return sources;
}

void Board::tick() { impl_->tick(); }
std::chrono::steady_clock::time_point Board::last_tick() const { return impl_->last_tick(); }
void Board::set_problems(std::vector<std::string> problems) { impl_->set_problems(std::move(problems)); }
std::vector<std::string> Board::problems() const { return impl_->problems(); }

}  // namespace notestream::app
