#include "app/agent/status/job_tracker.h"

#include <algorithm>

#include "app/agent/status/presence.h"
#include "base/log.h"
#include "sinks/sink.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;
using enum Phase;

constexpr std::size_t kMostRuns = 10;
constexpr std::size_t kMostUnids = 20;
constexpr std::size_t kLongestMessage = 2000;
// A poll that is over sooner leaves no trace in the files.
constexpr std::chrono::seconds kBrief(1);
// How far the last success in a record may fall behind. The process's own file has the exact one.
constexpr std::chrono::minutes kSuccessLapse(5);

Failure failure_of(const std::string& error, const std::vector<Unid>& unids = {}) {
  Failure failure{.time = now(), .message = error.substr(0, kLongestMessage)};
  for (const Unid& unid : unids) {
    if (failure.unids.size() < kMostUnids) failure.unids.push_back(unid.text());
  }
  return failure;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

Phase first_phase(const Job& job, Phase remembered) {
  if (job.paused) return kPaused;
  return remembered == kFailing ? kFailing : kWaiting;
}

// True if that changed it.
template <typename T>
bool update(T& held, const T& value) {
  if (held == value) return false;
  held = value;
  return true;
}

}  // namespace

template <typename Record>
Record JobTracker::remembered(Slot& slot, const std::string& target) {
  slot.name = files_.name_for(target);
  slot.key = record_key(files_.source(), target);
  Record record;
  try {
    record = load_record<Record>(files_.latest(slot.name)).value_or(Record());
  } catch (const NewerFormat& error) {
    log::warn("the status is not saved: {}", error.what());
    slot.foreign = true;
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  record.status.progress.reset();
  record.agent = agent_;
  return record;
}

JobTracker::JobTracker(const Job& job, unsigned parts, std::string agent, const JobTracker* earlier)
    : files_(job.source.state, job.source.name),
      agent_(std::move(agent)),
      detects_((parts & kDetector) != 0),
      configured_(!job.fingerprint.empty() || !job.source.config.empty()),
      settled_(is_folder(files_.home())) {
  const SourceStatus before = earlier != nullptr ? earlier->status() : SourceStatus();
  detector_ = remembered<DetectorRecord>(slot_, "");
  if (!detects_) detector_ = {.log_end = detector_.log_end};
  SourceStatus& source = detector_.status;
  source.name = job.source.name;
  source.changes = before.changes;
  source.failed_runs = before.failed_runs;
  if (detects_) {
    source.location = shown_location(job.source.source.location);
    source.phase = first_phase(job, source.phase);
  }
  if ((parts & kSink) == 0) return;
  for (const Settings& settings : job.targets) {
    const std::string shown = sinks::describe_target(settings.sink.url);
    Target& target = targets_.emplace_back();
    target.record = remembered<TargetRecord>(target.slot, shown);
    TargetStatus& status = target.record.status;
    status.target = shown;
    status.phase = first_phase(job, status.phase);
    const auto same = std::ranges::find(before.targets, shown, &TargetStatus::target);
    status.applied = same == before.targets.end() ? 0 : same->applied;
  }
  drop_mistaken_targets();
}

bool JobTracker::is_other_living_agent(const std::string& agent) const {
  return !agent.empty() && agent != agent_ && is_alive(state(), agent);
}

// A mistyped --to would otherwise show as failing for ever.
void JobTracker::drop_mistaken_targets() const {
  try {
    for (const std::string& name : files_.target_names()) {
      if (std::ranges::any_of(targets_, [&](const Target& own) { return own.slot.name == name; })) continue;
      const auto other = load_record<TargetRecord>(files_.latest(name));
      if (!other || other->status.last_success) continue;
      if (is_other_living_agent(other->agent)) continue;
      std::error_code ignored;
      fs::remove(files_.home() / name, ignored);
      files_.clear_annex(name);
    }
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

// Trying again does not end a failure, or an alert on it would come and go with every try.
void JobTracker::become_busy(Phase phase) {
  Phase& held = detector_.status.phase;
  if (held == kIdle) busy_since_ = Clock::now();
  if (held != kFailing) held = phase;
}

void JobTracker::end_run() {
  detector_.status.changes += std::exchange(run_changes_, {});
  task_ = nullptr;
}

void JobTracker::fail(const std::string& error, const std::vector<Unid>& unids) {
  SourceStatus& source = detector_.status;
  source.phase = kFailing;
  source.last_error = failure_of(error, unids);
  ++source.failed_runs;
  slot_.changed = true;
}

void JobTracker::waiting() {
  const std::lock_guard lock(mutex_);
  become_busy(kWaiting);
}

void JobTracker::run_began(const Task& task) {
  const std::lock_guard lock(mutex_);
  become_busy(kWorking);
  task_ = &task;
  run_started_ = now();
  run_clock_ = Clock::now();
}

void JobTracker::run_advanced(const cdc::Changes& changes, const stream::Bookmark& log_end) {
  const std::lock_guard lock(mutex_);
  if (changes.total() > run_changes_.total()) {
    detector_.status.phase = kWorking;
    slot_.changed = true;
  }
  run_changes_ = changes;
  if (log_end.log_id.empty()) return;
  settled_ = true;
  slot_.changed |= update(detector_.log_end, log_end);
}

void JobTracker::run_ended(const RunReport& report) {
  const std::lock_guard lock(mutex_);
  SourceStatus& source = detector_.status;
  const bool succeeded = report.error.empty();
  if (!succeeded || report.changes.total() > 0) {
    const std::chrono::duration<double> took =
        std::chrono::round<std::chrono::milliseconds>(Clock::now() - run_clock_);
    source.runs.insert(source.runs.begin(), {.started = task_ != nullptr ? run_started_ : now(),
                                             .seconds = task_ != nullptr ? took.count() : 0,
                                             .changes = report.changes,
                                             .failed = report.failed,
                                             .succeeded = succeeded});
    if (source.runs.size() > kMostRuns) source.runs.resize(kMostRuns);
    slot_.changed = true;
  }
  run_changes_ = report.changes;
  end_run();
  // A server's since-timestamp moves with every poll, and `status` has it from the ledger.
  if (succeeded || report.since) source.since = report.since;
  if (succeeded || report.documents > 0) slot_.changed |= update(source.documents, {report.documents});
  if (succeeded || report.purge_interval)
    slot_.changed |= update(detector_.purge_interval, report.purge_interval);
  if (!report.log_end.log_id.empty()) slot_.changed |= update(detector_.log_end, report.log_end);
  settled_ = settled_ || succeeded || !report.log_end.log_id.empty();
  if (succeeded) {
    source.phase = kIdle;
    source.last_success = now();
  } else {
    fail(report.error, report.unids);
  }
}

void JobTracker::run_stopped() {
  const std::lock_guard lock(mutex_);
  end_run();
  become_busy(kWaiting);
}

void JobTracker::source_failed(const std::string& error) {
  const std::lock_guard lock(mutex_);
  end_run();
  fail(error, {});
}

void JobTracker::seen_unchanged() {
  const std::lock_guard lock(mutex_);
  detector_.status.phase = kIdle;
  detector_.status.last_success = now();
}

void JobTracker::target_connected(std::size_t target, const stream::Bookmark& stored,
                                  std::uint64_t dead_letters) {
  const std::lock_guard lock(mutex_);
  if (target >= targets_.size()) return;
  TargetStatus& status = targets_[target].record.status;
  bool& changed = targets_[target].slot.changed;
  if (status.offsets.log_id != stored.log_id || records_between(status.offsets, stored) > 0U)
    status.lag.reset();
  changed |= update(status.offsets, stored);
  changed |= update(status.dead_letters, dead_letters);
}

void JobTracker::target_applied(std::size_t target, const stream::Bookmark& stored, std::uint64_t events,
                                std::uint64_t dead_letters, std::uint64_t pending) {
  const std::lock_guard lock(mutex_);
  if (target >= targets_.size()) return;
  auto& [record, slot, backlog_done] = targets_[target];
  TargetStatus& status = record.status;
  settled_ = true;
  slot.changed |= events > 0 || dead_letters > 0;
  slot.changed |= update(status.offsets, stored);
  slot.changed |= update(status.lag, {pending});
  slot.changed |= update(status.phase, pending > 0 ? kWorking : kIdle);
  status.applied += events;
  status.dead_letters += dead_letters;
  status.last_success = now();
  backlog_done = pending > 0 ? backlog_done + events : 0;
  status.progress.reset();
  if (pending > 0) status.progress = {.done = backlog_done, .total = backlog_done + pending};
}

void JobTracker::target_failed(std::size_t target, const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (target >= targets_.size()) return;
  TargetStatus& status = targets_[target].record.status;
  status.phase = kFailing;
  status.last_error = failure_of(error);
  status.progress.reset();
  targets_[target].slot.changed = true;
}

DetectorRecord JobTracker::current_detector() const {
  DetectorRecord record = detector_;
  record.status.changes += run_changes_;
  if (task_ != nullptr) record.status.progress = {.done = task_->done(), .total = task_->total()};
  return record;
}

SourceStatus JobTracker::status() const {
  const std::lock_guard lock(mutex_);
  std::vector<TargetRecord> targets;
  targets.reserve(targets_.size());
  for (const Target& target : targets_) targets.push_back(target.record);
  return combine(current_detector(), std::move(targets));
}

void JobTracker::add_successes(AgentRecord& record) const {
  const std::lock_guard lock(mutex_);
  const auto add = [&record](const Slot& slot, std::optional<Instant> success) {
    if (success && success != slot.saved_success) record.successes[slot.key] = *success;
  };
  add(slot_, detector_.status.last_success);
  for (const Target& target : targets_) add(target.slot, target.record.status.last_success);
}

bool JobTracker::may_leave_files() const {
  const std::lock_guard lock(mutex_);
  return settled_ || configured_ || (task_ != nullptr && Clock::now() - run_clock_ >= kBrief);
}

void JobTracker::read_log_end() {
  if (detects_) return;
  try {
    std::error_code ignored;
    const fs::path path = files_.home() / slot_.name;
    if (!update(log_end_written_, fs::last_write_time(path, ignored))) return;
    const auto record = load_record<DetectorRecord>(path);
    const std::lock_guard lock(mutex_);
    if (record) detector_.log_end = record->log_end;
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

void JobTracker::save(Saving saving) {
  const auto is_due = [saving](const Slot& slot, std::optional<Instant> success) {
    if (slot.foreign) return false;
    if (slot.changed || saving != Saving::kRoutine) return true;
    return success &&
           (!slot.saved_success || std::chrono::abs(*success - *slot.saved_success) > kSuccessLapse);
  };
  std::unique_lock lock(mutex_);
  if (detects_) {
    const Phase phase = detector_.status.phase;
    const bool brief = saved_phase_ == kIdle && (phase == kWaiting || phase == kWorking) &&
                       Clock::now() - busy_since_ < kBrief;
    const std::uint64_t done = task_ != nullptr ? task_->done() : 0;
    if (!brief && (phase != saved_phase_ || done != saved_done_)) slot_.changed = true;
    if (is_due(slot_, detector_.status.last_success)) {
      saved_phase_ = phase;
      saved_done_ = done;
      save_record(lock, slot_, current_detector(), saving);
    }
  }
  for (Target& target : targets_) {
    if (is_due(target.slot, target.record.status.last_success)) {
      save_record(lock, target.slot, target.record, saving);
    }
  }
}

template <typename Record>
void JobTracker::save_record(std::unique_lock<std::mutex>& lock, Slot& slot, Record record, Saving saving) {
  if (saving == Saving::kAtExit || saving == Saving::kForgotten) {
    record.agent.clear();
    record.status.progress.reset();
    if (saving == Saving::kForgotten || record.status.phase != kFailing) record.status.phase = kStopped;
  }
  slot.changed = false;
  const bool settled = settled_;
  // A slow disk must not hold up the reports.
  lock.unlock();
  try {
    // The first process keeps the file: a second, which is refused or soon ends, must not make it look
    // stopped.
    const auto held = slot.written ? std::nullopt : load_record<Record>(files_.latest(slot.name));
    if (held && is_other_living_agent(held->agent)) {
      lock.lock();
      slot.changed = true;
      return;
    }
    write(slot.name, encode(record), settled, saving);
  } catch (const Error&) {
    lock.lock();
    slot.changed = true;
    throw;
  }
  lock.lock();
  slot.written = true;
  slot.saved_success = record.status.last_success;
}

void JobTracker::write(const std::string& name, const std::string& text, bool settled, Saving saving) const {
  // A folder that is not settled may go with the detector's claim, and a configured source must still show.
  if ((settled || !configured_) && is_folder(files_.home())) {
    replace_file(files_.home() / name, text, agent_);
    files_.clear_annex(name);
  } else if (saving == Saving::kForgotten) {
    files_.clear_annex(name);
  } else if (settled || configured_) {
    create_private_folder(files_.annex());
    replace_file(files_.annex() / name, text, agent_);
  }
}

}  // namespace notestream::app
