#include "app/agent/check.h"

#include <algorithm>

#include "base/access.h"
#include "sinks/examine.h"
#include "stream/examine.h"

namespace notestream::app {
namespace {

using enum Finding::Level;

class Checker {
 public:
  Checker(const Settings& settings, const std::stop_token& stop) : settings_(settings), task_(stop) {}

  std::vector<Checked> run() {
    if (has_source()) check_source();
    // A sink that reads from Kafka has no state.
    if (has_source() || settings_.log.brokers.empty()) check_state();
    check_log();
    if (!settings_.log.schema_registry.empty()) check_registry();
    if (!settings_.sink.url.empty()) check_target();
    std::erase_if(parts_, [](const Checked& part) { return part.findings.empty(); });
    return std::move(parts_);
  }

 private:
  bool has_source() const { return !settings_.source.location.empty(); }
  std::vector<Finding>& findings() { return parts_.back().findings; }
  void add(Finding finding) { findings().push_back(std::move(finding)); }

  // `advice` is for failures whose own words have none.
  void attempt(const char* name, const std::function<void()>& test, const char* advice = "") {
    task_.throw_if_stopped();
    try {
      test();
    } catch (const std::runtime_error& error) {
      add({name, error.what(), kFault, advice});
    }
  }

  void check_source() {
    parts_.push_back({.part = "source"});
    attempt("access", [this] {
      cdc::SourceOptions options = settings_.source;
      options.stop = task_.stop_token();
      const auto source = cdc::make_source(options);
      const cdc::Database database = source->open();
      replica_id_ = database.replica_id;
      purge_cutoff_ = database.purge_cutoff;
      add({"replica_id", replica_id_.empty() ? "not given" : replica_id_});
      for (Finding& finding : source->examine(task_)) add(std::move(finding));
    });
    attempt("selection", [this] { const cdc::Filter compiled(settings_.filter); });
  }

  void check_state() {
    parts_.push_back({.part = "state"});
    const state::Folder folder = settings_.folder();
    const auto check_folder = [&] {
      for (const auto& path : {folder.path(), folder.ledger(), folder.log()}) require_writable_folder(path);
      add({"folder", folder.path().string() + " can be written"});
    };
    if (has_source()) attempt("folder", check_folder, "give this user that folder, or pass another --state");
    attempt("ledger", [&] {
      const auto ledger = state::Ledger::inspect(folder.ledger());
      if (!ledger) return;
      compare_replica(ledger->head().replica_id(), "--name");
      // A purge that the last run already saw has taken nothing from it.
      const auto& last = ledger->checkpoint();
      if (last && purge_cutoff_ == state::instant_at(last->purge_cutoff())) purge_cutoff_.reset();
      check_since(cdc::since_timestamp(*ledger));
    });
  }

  // With the first that any part gave.
  void compare_replica(const std::string& held, std::string_view option) {
    if (held.empty()) return;
    if (replica_id_.empty()) replica_id_ = held;
    if (held == replica_id_) {
      add({"replica_id", held});
      return;
    }
    add({"replica_id", fmt::format("{}, which is another database than {}", held, replica_id_), kFault,
         fmt::format("pass another {}, or run `notestream resync` to replace the documents", option)});
  }

  void check_since(std::optional<Instant> since) {
    Finding finding{"since", since ? Time::of(*since).text() : "beginning"};
    if (since && purge_cutoff_ && *purge_cutoff_ > *since) {
      finding.value += ", before the purge cutoff " + Time::of(*purge_cutoff_).text();
      finding.level = kWarning;
      finding.advice =
          "deletion stubs may be gone, so a full comparison has to find those deletions: run more often than "
          "stubs are purged";
    }
    add(std::move(finding));
  }

  void check_log() {
    parts_.push_back({.part = "log"});
    const auto use = has_source() ? stream::Use::kReadAndWrite : stream::Use::kRead;
    attempt("access", [&] { log_exists_ = stream::examine_log(settings_.log, use, findings(), task_); });
  }

  void check_registry() {
    parts_.push_back({.part = "registry"});
    attempt("schema", [this] { add(stream::examine_registry(settings_.log, task_)); });
  }

  void check_target() {
    parts_.push_back({.part = "target"});
    add({"url", sinks::describe_target(settings_.sink.url)});
    std::optional<sinks::Contents> contents;
    attempt(
        "access", [&] { contents = sinks::examine_target(settings_.sink, findings()); },
        "check --to and, for a server, the password and that it is running");
    if (!contents) return;
    compare_replica(contents->replica_id, "--to");
    const stream::Bookmark& bookmark = contents->bookmark;
    attempt("position", [&] { add(position(bookmark)); });
  }

  Finding position(const stream::Bookmark& bookmark) const {
    constexpr const char* kResync =
        "check --state and --brokers, or run `notestream resync`, as `sync` does by itself";
    if (!log_exists_) return {"position", "not tested", kWarning, "mend the log first"};
    if (!*log_exists_) {
      if (bookmark.log_id.empty()) return {"position", "the beginning"};
      return {"position", "the log that it was filled from is not there", kFault, kResync};
    }
    try {
      const auto log = stream::open_log(settings_.log);
      const std::uint64_t pending = log->reader(bookmark, task_)->pending();
      return {"position", fmt::format("can go on from this log; records to apply: {}", pending)};
    } catch (const stream::LogMismatch& mismatch) {
      return {"position", mismatch.what(), kFault, kResync};
    }
  }

  const Settings& settings_;
  Task task_;
  std::vector<Checked> parts_;
  std::string replica_id_;
  std::optional<Instant> purge_cutoff_;
  std::optional<bool> log_exists_;  // Unknown when it could not be reached.
};

}  // namespace

std::vector<Checked> check(const Settings& settings, const std::stop_token& stop) {
  return Checker(settings, stop).run();
}

std::size_t count_findings(const std::vector<Checked>& parts, Finding::Level level) {
  std::size_t count = 0;
  for (const Checked& part : parts) count += std::ranges::count(part.findings, level, &Finding::level);
  return count;
}

}  // namespace notestream::app
