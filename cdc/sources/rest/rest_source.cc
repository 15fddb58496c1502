#include "cdc/sources/rest/rest_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "cdc/sources/rest/coverage.h"
#include "cdc/sources/rest/scan.h"
#include "cdc/sources/rest/server.h"

namespace notestream::rest {
namespace {

std::string names_in(const Gap& gap, std::size_t most = SIZE_MAX) {
  const std::span names = std::span(gap.subjects).first(std::min(most, gap.subjects.size()));
  std::string text = fmt::to_string(fmt::join(names, ", "));
  if (names.size() < gap.subjects.size())
    text += fmt::format(" and {} more that `check` names", gap.subjects.size() - names.size());
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

class RestSource : public cdc::Source {
 public:
  explicit RestSource(const cdc::SourceOptions& options)
      : options_(options),
        account_(options),
        connection_(account_),
        server_(account_, connection_, options.rest.mode.empty() ? "default" : options.rest.mode) {
    for (int i = 0; i < std::max(options.rest.parallel, 1); ++i) workers_.emplace_back(account_);
  }

  cdc::Database open() override {
    server_.glance(Task(options_.stop));
    return opened_ = server_.database();
  }

  cdc::ScanResult scan(const cdc::ScanRequest& request, cdc::Visitor& visitor, Task& task) override {
    cdc::ScanResult result{.listed_all = !request.since};
    if (result.listed_all) prove_unchanged(result, task);
    result.until = server_.database().time;
    Listing listing(connection_, server_.schema(), query_for(request), options_.scratch, task);
    if (result.listed_all) prove_unchanged(result, task);
    if (!listing.failures().empty()) result.incomplete = "the server failed on some documents of the listing";

    Scan scan(connection_, server_.schema(), options_, visitor, task);
    scan.visit(listing, workers_, [&] {
      if (result.listed_all) return;
      server_.refresh_database(task);
      require_same_database();
    });
    result.covers_profiles = result.listed_all && scan.visit_profiles();
    result.tally = scan.take_tally();
    if (result.listed_all) {
      report_gaps(scan.refused_profiles(), result.tally, task);
      // The detector's next open() must know what holds after all this, and still be cheap.
      prove_unchanged(result, task);
    }
    return result;
  }

  Hundredths grace() const override { return std::chrono::minutes(1); }
  bool is_server() const override { return true; }

  void keep_only_absent(std::vector<Unid>& unids, Task& task) override {
    if (unids.empty()) return;
    Batch batch(options_.scratch);
    for (const Unid& unid : unids) batch.entries.push_back({.listed = {.note = {.unid = unid}}});
    batch.fetch_documents(connection_, server_.schema().mode(), task);
    unids.clear();
    for (const Batch::Entry& entry : batch.entries) {
      if (entry.not_found) unids.push_back(entry.listed.note.unid);
    }
  }

  // Once only, since a call that failed may still have run the agent.
  void run_agent(const std::string& name, Task& task) override {
    connection_.object_once({.path = "/run/agent", .body = fmt::format(R"({{"agentName":{}}})", quote(name))},
                            task);
  }

  std::optional<std::vector<cdc::FormDesign>> designs(Task& /*task*/) override {
    return server_.schema().designs();
  }

  std::vector<Finding> examine(Task& task) override {
    std::vector<Finding> findings = server_.examine(task);
    const Schema& schema = server_.schema();
    findings.push_back(
        {.name = "modes",
         .value = fmt::format("'{}' to read, '{}' to list", schema.mode(), schema.listing_mode())});
    try {
      const Listing trial(connection_, schema, query_for(Unid()), options_.scratch, task);
    } catch (const Refusal& refusal) {
      findings.push_back({.name = "queries",
                          .value = refusal.what(),
                          .level = Finding::Level::kFault,
                          .advice = "let the schema's DQL formula admit this login"});
    }
    for (const Gap& gap : gaps(task)) {
      findings.push_back({.name = gap.name,
                          .value = names_in(gap),
                          .level = Finding::Level::kWarning,
                          .advice = gap.advice});
    }
    return findings;
  }

 private:
  void require_same_database() const {
    const std::string replica_id = server_.database().replica_id;
    if (replica_id.empty() || opened_.replica_id.empty() || replica_id == opened_.replica_id) return;
    throw TransientError("{} has become another database, with replica ID {}", connection_.where(),
                         replica_id);
  }

  // What open() gave may have been some seconds old.
  void prove_unchanged(cdc::ScanResult& result, const Task& task) {
    server_.refresh(task);
    require_same_database();
    const cdc::Database database = server_.database();
    if (database.access != opened_.access || database.shape != opened_.shape)
      result.incomplete = "the login's access or the scope's schema changed during the run";
  }

  std::vector<Gap> gaps(const Task& task) {
    const Schema& schema = server_.schema();
    if (gaps_shape_ != schema.fingerprint()) {
      form_gaps_ = gaps_in_forms(connection_, schema, options_.attachments, task);
      gaps_shape_ = schema.fingerprint();
      warned_.clear();
    }
    std::vector<Gap> all = gaps_in_documents(connection_, schema, task);
    all.insert(all.end(), form_gaps_.begin(), form_gaps_.end());
    return all;
  }

  void report_gaps(const std::set<std::string>& profiles, Tally& tally, const Task& task) {
    constexpr std::size_t kMostNamesLogged = 40;
    std::vector<Gap> all = gaps(task);
    if (!profiles.empty()) {
      all.push_back({.name = "profiles_not_read",
                     .subjects = {profiles.begin(), profiles.end()},
                     .count = profiles.size(),
                     .advice = "add their forms to the schema, and one named Profile for those without"});
    }
    for (const Gap& gap : all) {
      tally.add(gap.name, gap.count);
      if (!warned_.emplace(gap.name, gap.subjects.size()).second) continue;
      std::string words = gap.name;
      std::ranges::replace(words, '_', ' ');
      log::warn("{}: {}: {} ({})", account_.scope(), words, names_in(gap, kMostNamesLogged), gap.advice);
    }
  }

  cdc::SourceOptions options_;
  Account account_;
  Connection connection_;
  std::deque<Connection> workers_;
  Server server_;
  cdc::Database opened_;

  std::string gaps_shape_;  // The schema that the two below are for.
  std::vector<Gap> form_gaps_;
  std::set<std::pair<std::string, std::size_t>> warned_;
};

}  // namespace
}  // namespace notestream::rest

namespace notestream::cdc {

std::unique_ptr<Source> make_rest_source(const SourceOptions& options) {
  return std::make_unique<rest::RestSource>(options);
}

}  // namespace notestream::cdc
