#include "app/agent/service/permit.h"

#include <algorithm>

namespace notestream::app {
namespace {

// So that a stream of urgent work starves no first load.
constexpr int kMostUrgentInARow = 4;

}  // namespace

Permit::Answer Permit::ask(const Request& request, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  if (holder_ == request.job) {
    const bool others_wait = !urgent_.empty() || !patient_.empty();
    slice_over_ = slice_over_ || (others_wait && now - held_since_ >= request.slice);
    if (!slice_over_) return Answer::kGranted;
    add(request.job, false);
    return Answer::kSliceOver;
  }
  add(request.job, request.urgent);
  if (!holder_.empty() || first_queue().front() != request.job) return Answer::kQueued;
  const bool passed_others = std::erase(urgent_, request.job) > 0 && !patient_.empty();
  urgent_in_a_row_ = passed_others ? urgent_in_a_row_ + 1 : 0;
  std::erase(patient_, request.job);
  holder_ = request.job;
  held_since_ = now;
  slice_over_ = false;
  return Answer::kGranted;
}

bool Permit::release(const std::string& job) {
  const std::lock_guard lock(mutex_);
  if (holder_ != job) return false;
  holder_.clear();
  return true;
}

void Permit::enqueue(const Request& request) {
  const std::lock_guard lock(mutex_);
  add(request.job, request.urgent);
}

void Permit::leave_queue(const std::string& job) {
  const std::lock_guard lock(mutex_);
  std::erase(urgent_, job);
  std::erase(patient_, job);
}

std::string Permit::next() const {
  const std::lock_guard lock(mutex_);
  return holder_.empty() && !first_queue().empty() ? first_queue().front() : "";
}

const std::deque<std::string>& Permit::first_queue() const {
  const bool patient_first = urgent_.empty() || (urgent_in_a_row_ >= kMostUrgentInARow && !patient_.empty());
  return patient_first ? patient_ : urgent_;
}

void Permit::add(const std::string& job, bool urgent) {
  if (std::ranges::count(urgent_, job) + std::ranges::count(patient_, job) == 0)
    (urgent ? urgent_ : patient_).push_back(job);
}

}  // namespace notestream::app
