#include "cdc/sources/capi/capi_source.h"

#include <algorithm>

#include "cdc/notes/bytes.h"
#include "cdc/sources/capi/listing.h"
#include "cdc/sources/capi/note_reader.h"

namespace notestream::cdc {
namespace capi {
namespace {

// A cursor is this, or the database's two modification times from before the last search.
constexpr std::string_view kListAll = "all";

// Reversing each half undoes itself.
StoredUnid to_stored(const Unid& unid) {
  StoredUnid stored{};
  std::ranges::copy(Unid::from_stored(unid.bytes()).bytes(), stored.begin());
  return stored;
}

void add_replication_findings(std::vector<Finding>& findings, const ReplicaInfo& replica) {
  struct Danger {
    unsigned flag;
    const char* value;
    const char* advice;
  };
  constexpr std::array kDangers = {
      Danger{0x0004, "disabled",
             "changes made on other replicas do not arrive: enable replication, or read another replica"},
      Danger{0x0010, "deletions are not sent",
             "other replicas keep what is deleted here: clear that replication setting unless it is meant"},
      Danger{0x1000, "deletions are not received",
             "documents deleted on other replicas stay: clear that replication setting, or read another "
             "replica"},
      Danger{
          0x0080, "old documents are removed",
          "they go without stubs, and their rows are deleted: read a full replica, or pass --on-delete keep"},
      Danger{0x0200, "documents are truncated",
             "rich text and attachments are cut: read a replica that receives whole documents"}};
  for (const Danger& danger : kDangers) {
    if ((replica.flags & danger.flag) != 0)
      findings.push_back({"replication", danger.value, Finding::Level::kWarning, danger.advice});
  }
}

class CapiSource final : public Source {
 public:
  explicit CapiSource(const SourceOptions& options)
      : connection_(options),
        scratch_(options.scratch),
        attachments_(options.attachments),
        stop_(options.stop) {}

  Database open() override {
    connection_.open(stop_);
    return connection_.database();
  }

  ScanResult scan(const ScanRequest& request, Visitor& visitor, Task& task) override {
    ScanResult result{.listed_all = !request.since || request.cursor == kListAll};
    std::optional<Listing> listing;
    if (!result.listed_all) {
      listing.emplace(connection_, poll_for(request), scratch_, task);
      // The database's time has gone back, so new changes may be stamped before `since`.
      result.listed_all = listing->until() && listing->until() < request.since;
    }
    if (result.listed_all) listing.emplace(connection_, Search(), scratch_, task);

    NoteReader reader(connection_, visitor, task, attachments_);
    std::uint64_t done = 0;
    listing->for_each([&](Match match) {
      task.throw_if_stopped();
      // A stub that was looked up may come without its time. Were it newer, the search would have had it.
      if (match.modified == TimeDate() && request.since) match.modified = to_timedate(*request.since);
      reader.add(match);
      task.report(++done, listing->size());
    });
    result.tally = reader.finish();
    // With less access, a search succeeds and finds less.
    connection_.confirm(task.stop_token());
    result.until = listing->until();
    result.cursor = reader.saw_one_vanish() ? kListAll : bytes_of(connection_.info().modified);
    return result;
  }

  bool is_server() const override { return true; }

  void keep_only_absent(std::vector<Unid>& unids, Task& task) override {
    std::string stored;
    for (const Unid& unid : unids) stored.append(bytes_of(to_stored(unid)));
    HostProcess& host = connection_.request(Kind::kLookUp, {stored}, task.stop_token());
    std::vector<Unid> absent;
    for (const Unid& unid : unids) {
      if (host.receive().kind == Kind::kAbsent) absent.push_back(unid);
    }
    host.receive();
    unids = std::move(absent);
  }

  void run_agent(const std::string& name, Task& task) override {
    connection_.request(Kind::kRunAgent, {name}, task.stop_token()).receive();
  }

  std::vector<Finding> examine(Task& task) override {
    std::vector<Finding> findings;
    findings.push_back(
        {"version", std::string(connection_.request(Kind::kVersion, {}, task.stop_token()).receive().bytes)});
    const DatabaseInfo& info = connection_.info();
    if (const std::string user = user_name(info); !user.empty()) findings.push_back({"user", user});
    findings.push_back({"access_level", std::string(level_name(info.level))});
    if (connection_.is_local()) findings.back().value += " (a local open, to which the ACL does not apply)";
    if (const std::optional<Instant> time = server_time(task))
      findings.push_back(clock_finding(*time - now()));
    findings.push_back(purge_finding(info.replica.purge_days));
    add_replication_findings(findings, info.replica);
    return findings;
  }

 private:
  Search poll_for(const ScanRequest& request) const {
    const Instant since = request.since.value_or(Instant());
    // The vendor does not say whether a note stamped exactly `since` matches.
    Search search{.since = to_timedate(since - Hundredths(1))};
    if (request.also) search.also = to_stored(*request.also);
    search.thorough =
        request.cursor != bytes_of(connection_.info().modified) || connection_.database().time > since;
    return search;
  }

  // Where a search for nothing ends.
  std::optional<Instant> server_time(Task& task) {
    const Search search{.since = to_timedate(connection_.database().time.value_or(now())), .thorough = false};
    HostProcess& host = connection_.request(Kind::kSearch, {bytes_of(search)}, task.stop_token());
    Frame frame = host.receive();
    while (frame.kind != Kind::kDone) frame = host.receive();
    return to_instant(notes::load<TimeDate>(frame.bytes, 0));
  }

  static Finding clock_finding(Hundredths difference) {
    Finding finding{"clock_difference",
                    fmt::format("{:+}s", std::chrono::round<std::chrono::seconds>(difference).count())};
    if (std::chrono::abs(difference) > std::chrono::minutes(5)) {
      finding.level = Finding::Level::kWarning;
      finding.advice = "no change is missed, but times will mislead: set both machines' clocks by NTP";
    }
    return finding;
  }

  static Finding purge_finding(unsigned days) {
    Finding finding{"purge_interval", fmt::format("{} days", days)};
    if (days < 7) {
      finding.level = Finding::Level::kWarning;
      finding.advice =
          "after a longer pause, deletions are found only by comparison: raise the days under Replication "
          "Options, Space Savers";
    }
    return finding;
  }

  Connection connection_;
  std::filesystem::path scratch_;
  bool attachments_;
  std::stop_token stop_;
};

}  // namespace
}  // namespace capi

std::unique_ptr<Source> make_capi_source(const SourceOptions& options) {
  return std::make_unique<capi::CapiSource>(options);
}

}  // namespace notestream::cdc
