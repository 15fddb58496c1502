#include "cdc/detector/detector.h"

#include <ranges>
#include <utility>

#include "base/log.h"
#include "cdc/detector/comparison.h"
#include "cdc/detector/outbox.h"
#include "cdc/detector/trust.h"

namespace notestream::cdc {
namespace {

using state::instant_at;
using state::instant_if;
using state::stored;
using Reading = Comparison::Reading;
using std::chrono::steady_clock;

// More than this many missing documents, if also more than this share, look like an accident.
constexpr std::uint64_t kMissingCount = 10;
constexpr std::uint64_t kMissingShare = 10;
constexpr std::size_t kNamedFailures = 20;
// Applying a formula that reads the clock to every document is followed by a rest this many times as long.
constexpr int kSelectionRest = 10;
constexpr std::string_view kScheduled = "it was time to";
// An idle detector looks this often whether its log was replaced.
constexpr std::chrono::seconds kLogCheckInterval(10);

}  // namespace

// One run. It is also the scan's visitor, so that the log is not touched, and so not created, before a new
// source has proved readable.
class Detector::Run : private Visitor {
 public:
  Run(Detector& detector, Outcome& outcome)
      : detector_(detector),
        options_(detector.options_),
        source_(detector.source_),
        ledger_(detector.ledger_),
        head_(ledger_.head()),
        task_(detector.task_),
        outcome_(outcome),
        accept_missing_(options_.accept_missing),
        provisional_cursor_(std::exchange(detector.provisional_cursor_, std::nullopt)),
        writer_(std::move(detector.writer_)) {
    forget_failures();
    ledger_.roll_back();
    database_ = source_.open();
    outcome_.purge_interval = database_.purge_interval;
  }

  stream::Bookmark prepare_resync(const TargetContents& target) {
    align(Purpose::kResync);
    // Every document of the former database is missing from this one, and that is what was asked for.
    if (differ(head_.replica_id(), database_.replica_id) || differ(target.replica_id, database_.replica_id)) {
      accept_missing_ = replacing_ = true;
    }
    head_.set_replica_id(database_.replica_id);
    cdc::prepare_resync(ledger_, target, task_);
    provisional_cursor_.reset();
    // The target goes on after a record that only a state which knows of this resync has written.
    outbox().send_heartbeat({});
    return bookmark_of(head_.log());
  }

  void prepare_repair(const TargetContents& target) {
    align();
    check_replica();
    cdc::prepare_repair(ledger_, target, task_);
    provisional_cursor_.reset();
  }

  void execute() {
    const auto& checked = detector_.log_checked_at_;
    const bool check_due = !writer_ || !checked || steady_clock::now() - *checked > kLogCheckInterval;
    if (head_.has_log() && (check_due || heartbeat_due())) align();
    check_replica();
    check_filter();
    if (head_.entries() == 0 && !head_.has_log()) head_.set_access(access());

    std::string reason = reason_to_compare();
    ScanResult result = scan(reason.empty() ? poll_request() : ScanRequest(), reading_);
    if (reason.empty() && !result.listed_all) {
      reason = reason_to_compare_after(result);
      if (!reason.empty()) result = scan({}, reading_);
    }
    if (!reason.empty() && reason != kScheduled && ledger_.checkpoint())
      log::info("{}: compared in full, because {}", options_.name, reason);
    outcome_.tally.add(result.tally);

    if (result.listed_all) handle_absent(result);
    report_held();
    fail_on_unreadable();
    if (head_.responses_unsettled() && comparison().settle_responses(task_)) {
      scan({}, Reading::kChangedDocuments);
      fail_on_unreadable();
    }
    if (outbox_) outbox_->flush();
    fail_on_refused();
    send_heartbeat(result);
    succeed(std::move(result));
  }

 private:
  bool listed(const Note& note) override {
    if (yielding_) throw Stopped();
    newest_.see(note);
    return comparison().listed(note);
  }
  void read(const Note& note, Document& document) override {
    if (yielding_) throw Stopped();
    comparison().read(note, document);
  }
  void unreadable(const Note& note, std::string_view reason) override {
    if (++outcome_.failed <= kNamedFailures) outcome_.failed_unids.push_back(note.unid);
    comparison().unreadable(note, reason);
  }

  void forget_failures() {
    outcome_.failed = 0;
    outcome_.failed_unids.clear();
  }

  void align(Purpose purpose = Purpose::kRun) {
    if (aligned_) return;
    if (!writer_) writer_ = detector_.log_.writer(task_);
    const stream::Bookmark end = writer_->flush();
    flag_unacknowledged(ledger_, task_);
    if (end != bookmark_of(head_.log())) {
      provisional_cursor_.reset();
      realigned_ = true;
    }
    align_with_log(ledger_, detector_.log_, end, purpose, task_);
    detector_.log_checked_at_ = steady_clock::now();
    aligned_ = true;
  }

  // A schema hides documents as roles do.
  std::string access() const { return database_.access + database_.shape; }

  void check_replica() const {
    require_same_database(options_.name, head_.replica_id(), database_.replica_id);
  }

  void check_filter() {
    const Filter& filter = detector_.filter_;
    if (const std::uint64_t fingerprint = filter.fingerprint(database_.shape);
        fingerprint != head_.filter_fingerprint()) {
      head_.set_filter(head_.filter() + 1);
      head_.set_filter_fingerprint(fingerprint);
      head_.set_distrust("the selection, the exclusions or the source's schema have changed");
    }
    const Instant selected_at = instant_at(ledger_.checkpoint() ? ledger_.checkpoint()->selected_at() : 0);
    if (steady_start_ >= detector_.select_again_at_ && filter.clock_matters(selected_at, start_)) {
      reading_ = Reading::kEveryDocument;
    }
  }

  Outbox& outbox() {
    if (outbox_) return *outbox_;
    align();
    check_replica();
    if (options_.on_log_ready) options_.on_log_ready();
    if (!database_.replica_id.empty()) head_.set_replica_id(database_.replica_id);
    outbox_.emplace(options_.name, options_.batch_size, options_.sending, ledger_, *writer_, outcome_.changes,
                    [this] {
                      if (scanning_) source_.throw_if_changed();
                      if (!options_.execute.empty() && head_.last_version() > head_.acknowledged_version())
                        head_.set_agent_due(true);
                      if (options_.on_batch) options_.on_batch(bookmark_of(head_.log()));
                    });
    if (options_.on_event)
      outbox_->weigh_with([this](std::size_t bytes) { yielding_ = yielding_ || !options_.on_event(bytes); });
    return *outbox_;
  }

  Comparison& comparison() {
    if (comparison_) return *comparison_;
    return comparison_.emplace(ledger_, outbox(), detector_.filter_,
                               Comparison::Options{scan_reading_, accept_missing_}, outcome_.tally);
  }

  bool heartbeat_due() const {
    return options_.heartbeat.count() > 0 && steady_start_ >= detector_.heartbeat_at_;
  }

  void send_heartbeat(const ScanResult& result) {
    if (!heartbeat_due()) return;
    v1::Heartbeat heartbeat;
    set_timestamp(*heartbeat.mutable_read_at(), start_);
    const auto& last = ledger_.checkpoint();
    const auto since =
        result.until ? result.until : instant_if(last && last->has_since(), last ? last->since() : 0);
    if (since && fits_timestamp(*since)) set_timestamp(*heartbeat.mutable_since(), *since);
    outbox().send_heartbeat(heartbeat);
    detector_.heartbeat_at_ = steady_start_ + options_.heartbeat;
  }

  std::string reason_to_compare() const {
    const auto& last = ledger_.checkpoint();
    if (!last) return "no run has succeeded yet";
    if (std::string reason = upheaval(*last, database_, source_.grace()); !reason.empty()) return reason;
    if (head_.access() != access()) return "the access to the database has changed";
    if (!head_.distrust().empty() && !provisional_cursor_) return head_.distrust();
    const Hundredths age = now() - instant_at(last->compared_at());
    if (age >= options_.compare_every || age < Hundredths::zero() || reading_ == Reading::kEveryDocument)
      return std::string(kScheduled);
    return {};
  }

  std::string reason_to_compare_after(const ScanResult& poll) const {
    if (realigned_ && !head_.distrust().empty()) return head_.distrust();
    if (provisional_cursor_) return poll.cursor == *provisional_cursor_ ? "" : head_.distrust();
    if (source_.is_server()) return newest_.doubt();
    // The poll has entered every new note, so a surplus in the ledger can only be notes that vanished.
    if (poll.live_notes && *poll.live_notes != head_.live_notes() && outcome_.failed == 0) {
      return fmt::format("the database holds {} documents where {} were expected", *poll.live_notes,
                         head_.live_notes());
    }
    return {};
  }

  ScanRequest poll_request() const {
    const state::Checkpoint last = ledger_.checkpoint().value_or(state::Checkpoint());
    ScanRequest request{.cursor = provisional_cursor_.value_or(last.cursor()), .also = newest_.wanted()};
    if (last.has_since()) request.since = instant_at(last.since()) - options_.grace.value_or(source_.grace());
    return request;
  }

  ScanResult scan(const ScanRequest& request, Reading reading) {
    scan_reading_ = reading;
    deliver();
    comparison_.reset();
    forget_failures();
    try {
      scanning_ = true;
      ScanResult result = source_.scan(request, *this, task_);
      scanning_ = false;
      return result;
    } catch (const std::exception&) {
      // What was read before the source failed is sound, and the next run need not send it again.
      if (outbox_ && !outbox_->broken()) deliver();
      throw;
    }
  }

  void handle_absent(const ScanResult& result) {
    const Comparison::Absence absence = comparison().count_absent(result, task_);
    if (absence.missing == 0) {
      if (!result.incomplete.empty() && !result.until && database_.time) {
        log::warn("{}: documents may be lacking and the since-timestamp stays, because {}", options_.name,
                  result.incomplete);
      }
      return;
    }
    if (source_.is_server()) prove_access_again();
    const bool access_changed = head_.access() != access();
    if (access_changed) comparison().hold_absent(result, task_);
    if (!result.incomplete.empty() && !replacing_) {
      outcome_.tally.add("absent_documents_kept", absence.missing);
      log::warn("{}: kept {} absent documents, because {}", options_.name, absence.missing,
                result.incomplete);
      return;
    }
    const bool large_share = absence.missing * kMissingShare > absence.known || head_.missing_refused();
    if (absence.missing > kMissingCount && large_share && !accept_missing_) {
      head_.set_missing_refused(true);
      head_.set_distrust("documents were missing");
      deliver();
      throw Error(
          "{} of the {} documents of '{}' are missing with no deletion stub, and none was deleted: check the "
          "{}, and pass --accept-missing if they are really gone",
          absence.missing, absence.known, options_.name,
          access_changed ? "login's access, which has changed" : "source");
    }
    comparison().delete_absent(result, source_, task_);
  }

  // A listing proves absence only if the same database showed the same part of itself throughout.
  void prove_access_again() {
    const Database after = source_.open();
    if (after.access == database_.access && after.shape == database_.shape &&
        after.replica_id == database_.replica_id && after.database_id == database_.database_id) {
      return;
    }
    deliver();
    throw TransientError("the access to '{}' changed while it was listed, so nothing was deleted",
                         options_.name);
  }

  void report_held() {
    if (!comparison_ || comparison_->held() == 0) return;
    outcome_.tally.add("absent_documents_kept", comparison_->held());
    log::warn(
        "{}: kept {} documents that may only be hidden from this login: restore its access, or pass "
        "--accept-missing to delete them",
        options_.name, comparison_->held());
  }

  void deliver() {
    if (!outbox_) return;
    outbox_->flush();
    ledger_.commit();
  }

  void fail_on_unreadable() {
    if (outcome_.failed == 0) return;
    deliver();
    throw Error(
        "cannot read document {} ({} unreadable in all; the others were delivered, and the next run tries "
        "again)",
        comparison().first_failure(), outcome_.failed);
  }

  void fail_on_refused() {
    if (!outbox_ || outbox_->refused().empty()) return;
    ledger_.commit();
    outcome_.failed = outbox_->refused().size();
    for (const Unid& unid : outbox_->refused() | std::views::take(kNamedFailures))
      outcome_.failed_unids.push_back(unid);
    throw Error("{} ({} refused in all; the others were delivered, and the next run tries again)",
                outbox_->refusal(), outcome_.failed);
  }

  void succeed(ScanResult result) {
    state::Checkpoint next = ledger_.checkpoint().value_or(state::Checkpoint());
    const bool provisional = result.listed_all ? !result.incomplete.empty() : provisional_cursor_.has_value();
    if (result.listed_all) {
      next.set_compared_at(stored(now()));
      head_.clear_since_request();
    }
    if (reading_ == Reading::kEveryDocument) {
      next.set_selected_at(stored(start_));
      const auto end = steady_clock::now();
      detector_.select_again_at_ = end + (kSelectionRest * (end - steady_start_));
    }
    if (provisional) {
      if (result.listed_all) head_.set_distrust("the last listing may have been incomplete");
      detector_.provisional_cursor_ = std::exchange(result.cursor, {});
    } else {
      head_.clear_distrust();
      head_.clear_resend_below();
      head_.clear_missing_refused();
    }
    next.set_cursor(std::move(result.cursor));
    if (result.until) next.set_since(stored(*result.until));
    head_.set_access(access());
    remember(next, database_);
    if (source_.is_server()) newest_.remember(next);
    ledger_.commit(std::move(next));
    detector_.writer_ = std::move(writer_);
  }

  Detector& detector_;
  const DetectorOptions& options_;
  Source& source_;
  state::Ledger& ledger_;
  state::Head& head_;
  Task& task_;
  Outcome& outcome_;
  bool accept_missing_;
  // These two go back to the detector only if the run succeeds.
  std::optional<std::string> provisional_cursor_;
  std::unique_ptr<stream::Writer> writer_;

  Instant start_ = now();
  steady_clock::time_point steady_start_ = steady_clock::now();
  Database database_;
  NewestNote newest_{ledger_.checkpoint()};
  Reading reading_ = Reading::kChangedDocuments;
  Reading scan_reading_ = Reading::kChangedDocuments;
  bool replacing_ = false;
  bool aligned_ = false;
  bool realigned_ = false;
  bool scanning_ = false;
  bool yielding_ = false;
  std::optional<Outbox> outbox_;
  std::optional<Comparison> comparison_;
};

Detector::Detector(DetectorOptions options, Source& source, Filter& filter, state::Ledger& ledger,
                   stream::Log& log, Task& task)
    : options_(std::move(options)),
      source_(source),
      filter_(filter),
      ledger_(ledger),
      log_(log),
      task_(task),
      heartbeat_at_(options_.first_heartbeat) {}

Detector::~Detector() = default;

void Detector::run(Outcome& outcome) {
  const std::uint64_t before = outcome.changes.total();
  Run(*this, outcome).execute();
  if (outcome.changes.total() > before || steady_clock::now() >= agent_retry_at_) run_agent(outcome);
}

void Detector::run_agent(Outcome& outcome) {
  if (options_.execute.empty() || !ledger_.head().agent_due()) return;
  try {
    source_.run_agent(options_.execute, task_);
  } catch (const LoginRefused&) {
    throw;
  } catch (const Error& error) {
    agent_retry_at_ = steady_clock::now() + std::chrono::minutes(1);
    outcome.tally.add("agent_failures");
    throw AgentFailed("the changes were delivered, but the agent '{}' failed and is still due: {}",
                      options_.execute, error.what());
  }
  outcome.tally.add("agent_runs");
  ledger_.head().clear_agent_due();
  ledger_.commit();
}

stream::Bookmark Detector::resync(const TargetContents& target, Outcome& outcome) {
  Run run(*this, outcome);
  stream::Bookmark start = run.prepare_resync(target);
  run.execute();
  return start;
}

void Detector::repair(const TargetContents& target, Outcome& outcome) {
  Run run(*this, outcome);
  run.prepare_repair(target);
  run.execute();
}

std::optional<Instant> since_timestamp(const state::Ledger& ledger) {
  if (ledger.head().has_since_request()) {
    const auto& request = ledger.head().since_request();
    return instant_if(request.has_time(), request.time());
  }
  const auto& checkpoint = ledger.checkpoint();
  return checkpoint ? instant_if(checkpoint->has_since(), checkpoint->since()) : std::nullopt;
}

void set_since_timestamp(state::Ledger& ledger, std::optional<Instant> since) {
  state::Head& head = ledger.head();
  auto& request = *head.mutable_since_request();
  request.clear_time();
  if (since) request.set_time(stored(*since));
  request.set_resend_below(head.last_version() + 1);
  head.set_distrust("the since-timestamp was set");
  ledger.commit();
}

}  // namespace notestream::cdc
