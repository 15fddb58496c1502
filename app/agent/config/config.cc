#include "app/agent/config/config.h"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "app/agent/config/names.h"
#include "app/agent/config/plan.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

using config::Candidate;
using config::Pattern;
using config::SourcePlan;

// The names and tables that are given out.
class Taken {
 public:
  struct Clash {
    const Candidate* with;
    std::string what;
  };

  // Takes all of the candidate's, which must outlive this, or none.
  std::optional<Clash> take(const Candidate& candidate) {
    for (const std::string& key : candidate.names) {
      const auto found = names_.find(key);
      if (found != names_.end()) return Clash{found->second, "the name " + found->second->job.source.name};
    }
    for (const std::string& key : candidate.tables) {
      if (const auto found = tables_.find(key); found != tables_.end()) return Clash{found->second, key};
    }
    for (const std::string& key : candidate.names) names_.emplace(key, &candidate);
    for (const std::string& key : candidate.tables) tables_.emplace(key, &candidate);
    return std::nullopt;
  }

 private:
  std::unordered_map<std::string_view, const Candidate*> names_;
  std::unordered_map<std::string_view, const Candidate*> tables_;
};

config::Section section_of(Overrides overrides) {
  config::Section section;
  for (auto& [name, text] : overrides) section.entries.push_back({std::move(name), std::move(text)});
  return section;
}

}  // namespace

struct Config::Parsed {
  struct Found {
    Pattern::Match match;
    const Candidate* candidate;
    bool holds_name;
  };

  Parsed(const std::filesystem::path& file, unsigned parts, Overrides overrides)
      : document(config::Document::read(file)),
        options(section_of(std::move(overrides))),
        plan(config::Plan::of(document, parts, options)),
        records_names((parts & kDetector) != 0) {
    plan.shared.config = file;
    for (const SourcePlan& source : plan.singles) {
      singles.push_back(source.job(document, source.name, source.location));
    }
    Taken taken;
    for (const Candidate& single : singles) {
      const auto clash = taken.take(single);
      if (!clash) continue;
      document.refuse(single.line, fmt::format("this source and the one at line {} would share {}: give each "
                                               "its own name, and put {{name}} into a SQLite or MySQL URL",
                                               clash->with->line, clash->what));
    }
  }

  // Those that hold their names come first, then those that need no symbolic link.
  std::vector<Found> find(const config::NameRecord& record, std::vector<std::string>& refused);
  std::vector<const Candidate*> choose(std::vector<std::string>& refused);

  // A file keeps its name while it is away, until no pattern would find it any more.
  bool keeps_name(const std::string& holder, const std::string& rival) const {
    const auto covers = [&](const SourcePlan& source) {
      return source.pattern && source.pattern->covers(holder);
    };
    return std::ranges::any_of(plan.patterns, covers) &&
           config::real_path(holder) != config::real_path(rival);
  }

  config::Document document;
  config::Section options;
  config::Plan plan;
  bool records_names;
  std::vector<Candidate> singles;

  std::mutex mutex;  // Guards what follows.
  std::optional<config::NameRecord> names;
  std::unordered_map<std::string, Candidate> known;  // By line and path.
};

std::vector<Config::Parsed::Found> Config::Parsed::find(const config::NameRecord& record,
                                                        std::vector<std::string>& refused) {
  std::vector<Found> all;
  decltype(known) still;
  for (const SourcePlan& source : plan.patterns) {
    Pattern::Found found = source.pattern ? source.pattern->find() : Pattern::Found{};
    if (found.matches.empty() && found.faults.empty()) {
      found.faults.push_back(fmt::format("the pattern {} matches no file", source.location));
    }
    for (const std::string& fault : found.faults) refused.push_back(document.at(source.line, fault));
    for (Pattern::Match& match : found.matches) {
      const std::string key = fmt::format("{} {}", source.line, match.path);
      try {
        auto node = known.extract(key);
        const auto kept =
            node ? still.insert(std::move(node)).position
                 : still
                       .emplace(key, source.job(document, config::name_of_match(source.name, match.below),
                                                match.path))
                       .first;
        const std::string* holder = record.holder(kept->second.job.source.name);
        const bool holds_name = holder != nullptr && *holder == match.path;
        all.push_back({std::move(match), &kept->second, holds_name});
      } catch (const UsageError& error) {
        refused.push_back(fmt::format("{} is not followed: {}", match.path, error.what()));
      }
    }
  }
  known.swap(still);
  std::ranges::sort(all, {}, [](const Found& one) {
    return std::tuple(!one.holds_name, one.match.linked, one.candidate->line,
                      std::string_view(one.match.path));
  });
  return all;
}

std::vector<const Candidate*> Config::Parsed::choose(std::vector<std::string>& refused) {
  std::vector<const Candidate*> chosen;
  if (plan.patterns.empty()) {
    for (const Candidate& single : singles) chosen.push_back(&single);
    return chosen;
  }
  config::NameRecord& record = names ? *names : names.emplace(plan.shared.state);
  Taken taken;
  // Only a name that the user wrote can pass from one file to another.
  const auto admit = [&](const Candidate& candidate, bool is_named) {
    const std::string& name = candidate.job.source.name;
    const std::string& location = candidate.job.source.source.location;
    const bool is_file = location.starts_with('/');
    const std::string* holder = record.holder(name);
    std::string cause;
    if (!is_named && holder != nullptr && *holder != location && keeps_name(*holder, location)) {
      cause = fmt::format("its name {} belongs to {}", name, *holder);
    } else if (const auto clash = taken.take(candidate)) {
      cause = fmt::format("{} belongs to a source of line {}", clash->what, clash->with->line);
    } else {
      if (is_file) record.give(name, location);
      chosen.push_back(&candidate);
      return true;
    }
    // A URL can hold a password.
    refused.push_back(document.at(
        candidate.line,
        fmt::format(
            "{} is not followed, since {}: give it a [[source]] with a name of its own, or exclude it",
            is_file ? location : "this source", cause)));
    return false;
  };
  std::unordered_set<std::string> followed;
  for (std::size_t i = 0; i < singles.size(); ++i) {
    admit(singles[i], plan.singles[i].is_named);
    const std::string& location = plan.singles[i].location;
    if (location.starts_with('/')) followed.insert(config::real_path(location));
  }
  for (const Found& found : find(record, refused)) {
    if (!followed.contains(found.match.real) && admit(*found.candidate, false))
      followed.insert(found.match.real);
  }
  try {
    if (records_names) record.save();
  } catch (const Error& error) {
    refused.emplace_back(error.what());
  }
  return chosen;
}

Config::Config(const std::filesystem::path& file, unsigned parts, Overrides overrides)
    : parsed_(std::make_unique<Parsed>(file, parts, std::move(overrides))) {
  const config::Entry* name = parsed_->options.find("name");
  if (name == nullptr) return;
  const bool records = std::exchange(parsed_->records_names, false);
  std::vector<std::string> refused;
  std::vector<std::string> names;
  for (const Candidate* candidate : parsed_->choose(refused)) names.push_back(candidate->job.source.name);
  parsed_->records_names = records;
  if (std::ranges::any_of(names, [&](const auto& one) { return same_name(one, name->text); })) return;
  throw UsageError("{} has no source named '{}'{}{}", file.string(), name->text,
                   names.empty() ? "" : ": the nearest is ", config::nearest(name->text, names));
}

Config::Config(Config&& other) noexcept = default;
Config& Config::operator=(Config&& other) noexcept = default;
Config::~Config() = default;

const Settings& Config::shared() const { return parsed_->plan.shared; }

void Config::record_nothing() { parsed_->records_names = false; }

Roster Config::roster() const {
  const std::scoped_lock lock(parsed_->mutex);
  Roster roster;
  std::vector<const Candidate*> chosen = parsed_->choose(roster.refused);
  if (const config::Entry* name = parsed_->options.find("name")) {
    std::erase_if(chosen, [&](const Candidate* one) { return !same_name(one->job.source.name, name->text); });
    if (!chosen.empty()) roster.refused.clear();
  }
  std::ranges::sort(chosen, {},
                    [](const Candidate* one) -> const std::string& { return one->job.source.name; });
  roster.jobs.reserve(chosen.size());
  for (const Candidate* candidate : chosen) roster.jobs.push_back(candidate->job);
  return roster;
}

}  // namespace notestream::app
