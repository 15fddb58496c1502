#include "app/agent/service/scheduler.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <tuple>

namespace notestream::app {
namespace {

// One change is often followed by another.
constexpr std::chrono::seconds kLinger(2);

}  // namespace

Scheduler::Scheduler(unsigned parts, std::size_t max_open, Board& board)
    : max_open_(max_open), board_(board), commons_{.parts = parts} {
  commons_.wake = [this] {
    const std::lock_guard lock(mutex_);
    is_woken_ = true;
    woken_.notify_one();
  };
}

void Scheduler::add(std::vector<Job> jobs) {
  for (Job& job : jobs) {
    const std::string name = job.source.name;
    const auto known = followers_.find(name);
    const bool same = known != followers_.end() && !changes_.contains(name) &&
                      known->second->job().fingerprint == job.fingerprint &&
                      known->second->job().paused == job.paused;
    if (!same) change(name, std::move(job));
  }
}

void Scheduler::replace(std::vector<Job> jobs) {
  std::set<std::string> names;
  for (const Job& job : jobs) names.insert(job.source.name);
  std::erase_if(changes_, [&names](const auto& entry) { return !names.contains(entry.first); });
  std::erase_if(logins_, [](const auto& entry) { return entry.second.refusal.has_value(); });
  for (const auto& [name, follower] : followers_) {
    follower->forgive();
    if (!names.contains(name)) change(name, std::nullopt);
  }
  add(std::move(jobs));
}

void Scheduler::change(const std::string& name, std::optional<Job> job) {
  changes_[name] = std::move(job);
  if (const auto known = followers_.find(name); known != followers_.end() && known->second->is_open())
    known->second->interrupt();
}

void Scheduler::step() {
  close_ended();
  apply_changes();
  const SteadyTime now = steady_now();
  next_step_ = SteadyTime::max();
  make_room(open_waiters(find_waiters(now)), now);
}

void Scheduler::close_ended() {
  std::erase_if(open_, [this](Follower* follower) {
    const bool ended = follower->has_ended();
    if (!follower->login().empty() && follower->has_opened_source())
      logins_[follower->login()].accepted = true;
    if (!ended) return false;
    if (auto refusal = follower->close()) logins_[follower->login()] = {.refusal = std::move(refusal)};
    return true;
  });
}

void Scheduler::apply_changes() {
  if (changes_.empty()) return;
  for (auto entry = changes_.begin(); entry != changes_.end();) {
    auto& [name, job] = *entry;
    if (const auto known = followers_.find(name); known != followers_.end() && known->second->is_open()) {
      ++entry;
      continue;
    }
    followers_.erase(name);
    if (job) {
      // Steps of the golden ratio spread any count of phases evenly.
      phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
      auto tracker = board_.track(*job, commons_.parts);
      followers_[name] = std::make_unique<Follower>(std::move(*job), std::move(tracker), commons_, phase_);
    } else {
      board_.forget(name);
    }
    entry = changes_.erase(entry);
  }
  commons_.jobs = commons_.unwatched_jobs = 0;
  for (const auto& [name, follower] : followers_) {
    if (follower->job().paused) continue;
    ++commons_.jobs;
    if (!follower->is_watched()) ++commons_.unwatched_jobs;
  }
  commons_.crowded = commons_.jobs > max_open_;
}

std::vector<Scheduler::Waiter> Scheduler::find_waiters(SteadyTime now) {
  for (Follower* follower : open_) {
    // One that is worn keeps the permit until closing has freed its memory.
    const bool has_freed = follower->is_resting() && !follower->is_worn();
    if (has_freed && commons_.permit.release(follower->name())) malloc_trim(0);
  }
  const std::string next_for_permit = commons_.permit.next();
  std::vector<Waiter> waiters;
  for (const auto& [name, follower] : followers_) {
    if (follower->is_open()) continue;
    if (const auto login = logins_.find(follower->login()); login != logins_.end()) {
      if (const auto& refusal = login->second.refusal; refusal && !follower->job().paused)
        follower->lock_out(*refusal);
    }
    if (const auto need = follower->need(now, next_for_permit)) waiters.push_back({follower.get(), *need});
    next_step_ = std::min(next_step_, follower->next_look());
  }
  std::ranges::sort(waiters, {}, [](const Waiter& w) {
    return std::tuple(!w.need.urgent, w.need.since, std::string_view(w.follower->name()));
  });
  return waiters;
}

// Until a server has accepted a login, it is tried for one source at a time.
bool Scheduler::may_log_in(const Follower& follower) const {
  const std::string& login = follower.login();
  const auto known = logins_.find(login);
  if (login.empty() || (known != logins_.end() && known->second.accepted)) return true;
  return std::ranges::none_of(open_, [&login](const Follower* other) { return other->login() == login; });
}

std::size_t Scheduler::open_waiters(const std::vector<Waiter>& waiters) {
  // A quarter of the places is kept for changes, however slow the first loads, comparisons and retries are.
  const std::size_t most_routine =
      commons_.crowded ? max_open_ - std::max<std::size_t>(max_open_ / 4, 1) : max_open_;
  auto routine = static_cast<std::size_t>(std::ranges::count_if(open_, [](const Follower* follower) {
    return !follower->is_urgent() && (!follower->is_resting() || follower->is_closing());
  }));
  std::size_t left_out = 0;
  for (const auto& [follower, need] : waiters) {
    const bool allowed = (need.urgent || routine < most_routine) && may_log_in(*follower);
    if (allowed && !need.urgent) ++routine;
    if (allowed && open_.size() < max_open_) {
      follower->open(need.urgent);
      open_.push_back(follower);
    } else {
      if (allowed) ++left_out;
      follower->note_waiting();
    }
  }
  return left_out;
}

void Scheduler::make_room(std::size_t wanted, SteadyTime now) {
  std::size_t closing = 0;
  std::vector<std::tuple<bool, SteadyTime, Follower*>> resting;
  for (Follower* follower : open_) {
    if (!follower->is_closing() && follower->is_resting()) {
      const SteadyTime worked_at = follower->worked_at();
      const bool may_close =
          commons_.crowded && (follower->is_watched() || commons_.unwatched_jobs >= max_open_);
      const bool quiet = worked_at == SteadyTime() || now >= worked_at + kLinger;
      if (follower->is_worn() || (may_close && quiet)) {
        follower->finish();
      } else {
        if (may_close) next_step_ = std::min(next_step_, worked_at + kLinger);
        resting.emplace_back(!follower->is_watched(), worked_at, follower);
      }
    }
    if (follower->is_closing()) ++closing;
  }
  // Those that can be watched go first, and of them the one that has been idle longest.
  std::ranges::sort(resting);
  for (const auto& candidate : resting) {
    if (closing++ < wanted) std::get<Follower*>(candidate)->finish();
  }
}

void Scheduler::wait(SteadyTime until, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  woken_.wait_until(lock, stop, std::min(until, next_step_), [this] { return is_woken_; });
  is_woken_ = false;
}

bool Scheduler::is_done() const {
  return std::ranges::all_of(followers_, [](const auto& entry) { return entry.second->is_done(); });
}

std::vector<JobResult> Scheduler::end() {
  for (Follower* follower : open_) follower->interrupt();
  for (Follower* follower : std::exchange(open_, {})) follower->close();
  std::vector<JobResult> results;
  results.reserve(followers_.size());
  for (const auto& [name, follower] : followers_) results.push_back(follower->result());
  return results;
}

}  // namespace notestream::app
