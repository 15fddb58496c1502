#include "app/agent/config/plan.h"

#include <algorithm>

#include "app/agent/config/names.h"
#include "app/agent/values.h"
#include "stream/log.h"

namespace notestream::app::config {
namespace {

using Sections = std::vector<const Section*>;

const Entry* last(const Sections& sections, std::string_view key) {
  const Entry* found = nullptr;
  for (const Section* section : sections) {
    if (const Entry* entry = section->find(key)) found = entry;
  }
  return found;
}

class Planner {
 public:
  Planner(const Document& document, unsigned parts, const Section& options)
      : document_(document), parts_(parts), options_(options), layers_(document, parts) {}

  Plan run() {
    check_values();
    Plan plan{.shared = layers_.merge({&document_.top, &options_}).settings};
    Sections of_patterns;
    for (const Section& section : document_.sources) {
      const Entry* path = section.find("path");
      if (path == nullptr || !Pattern::is_one(path->text)) continue;
      plan.patterns.push_back(pattern(section, *path));
      of_patterns.push_back(&section);
    }
    for (const Section& section : document_.sources) {
      if (std::ranges::count(of_patterns, &section) > 0) continue;
      plan.singles.push_back(single(section, plan.patterns, of_patterns));
    }
    return plan;
  }

 private:
  void check_values() {
    layers_.check(document_.top);
    for (const Section& target : document_.targets) {
      layers_.check(target);
      if (target.find("url") == nullptr) document_.refuse(target.line, "this [[target]] needs a url");
      const Entry* name = target.find("name");
      if (name == nullptr) continue;
      if (const Section* first = named_target(name->text); first != &target) {
        document_.refuse(name->line,
                         fmt::format("the target at line {} is named {} too", first->line, name->text));
      }
      target_names_.push_back(name->text);
    }
    for (const Section& source : document_.sources) layers_.check(source);
    const Entry* to = options_.find("to");
    if (to != nullptr && to->text.find(':') == std::string::npos) target_for(*to);
  }

  const Section* named_target(const std::string& name) const {
    const auto found = std::ranges::find_if(document_.targets, [&](const Section& target) {
      return target.find("name") != nullptr && same_name(target.find("name")->text, name);
    });
    return found == document_.targets.end() ? nullptr : &*found;
  }

  const Section* target_for(const Entry& entry) const {
    return document_.about(entry, [&] {
      if (const Section* target = named_target(entry.text)) return target;
      // It could be a URL, with a password.
      if (entry.text.find_first_of(":@=") != std::string::npos) throw UsageError("write a [[target]]'s name");
      throw UsageError("no [[target]] is named '{}'{}{}", entry.text,
                       target_names_.empty() ? "" : ": the nearest is ", nearest(entry.text, target_names_));
    });
  }

  SourcePlan pattern(const Section& section, const Entry& path) {
    SourcePlan plan = source({&section});
    plan.location = path.text;
    Pattern pattern = document_.about(path, [&] { return Pattern(document_.folder, path.text); });
    for (const Entry& entry : section.entries) {
      if (entry.key == "exclude") document_.about(entry, [&] { pattern.exclude(entry.text); });
    }
    plan.pattern = std::move(pattern);
    const Candidate one = plan.job(document_, "one", "one.nsf");
    const Candidate other = plan.job(document_, "other", "other.nsf");
    for (std::size_t i = 0; i < one.tables.size(); ++i) {
      if (one.tables[i] != other.tables[i]) continue;
      document_.refuse(path.line, fmt::format("all files of this pattern would share {}, which serves one "
                                              "source: put {{name}} into that URL",
                                              one.tables[i]));
    }
    return plan;
  }

  SourcePlan single(const Section& section, const std::vector<SourcePlan>& patterns,
                    const Sections& sections) {
    if (const Entry* exclude = section.find("exclude")) {
      document_.refuse(exclude->line, "exclude leaves files out of a pattern, and this path has no * or ?");
    }
    const std::string location = location_of(section);
    // One file of a pattern keeps its name and settings, or pausing it would make it another source.
    Sections own{&section};
    std::string inherited;
    for (std::size_t i = 0; i < patterns.size() && own.size() == 1; ++i) {
      const auto& pattern = patterns[i].pattern;
      const auto below = pattern && location.starts_with('/') ? pattern->covers(location) : std::nullopt;
      if (!below) continue;
      own.insert(own.begin(), sections[i]);
      inherited = name_of_match(patterns[i].name, *below);
    }
    SourcePlan plan = source(own);
    plan.location = location;
    plan.is_named = !plan.name.empty();
    if (!plan.is_named) plan.name = inherited;
    return plan;
  }

  std::string location_of(const Section& section) const {
    const Entry* path = section.find("path");
    if (path == nullptr) {
      const bool reads_all = (parts_ & kSource) != 0 && (parts_ & kFollow) != 0;
      if (reads_all || section.find("name") == nullptr) {
        document_.refuse(section.line, "this [[source]] needs a path; a name alone serves apply and status");
      }
      return "";
    }
    if (is_url(path->text)) return path->text;
    return document_.about(*path, [&] { return path_from(document_.folder, path->text).string(); });
  }

  SourcePlan source(const Sections& own) {
    SourcePlan plan{.line = own.back()->line};
    if (const Entry* name = own.back()->find("name")) plan.name = name->text;
    if (const Entry* paused = last(own, "paused")) {
      plan.paused = document_.about(*paused, [&] { return parse_switch(paused->text); });
    }
    Sections below{&document_.top};
    below.insert(below.end(), own.begin(), own.end());
    plan.draft = merge(below, {});
    for (const Section& target : targets_of(own)) {
      if ((parts_ & (kSink | kAnalyze)) != 0) plan.targets.push_back(plan_target(below, target));
    }
    return plan;
  }

  Draft merge(Sections sections, const Section& target) {
    sections.insert(sections.end(), {&target, &options_});
    return layers_.merge(sections);
  }

  SourcePlan::Target plan_target(const Sections& below, Section target) {
    const Entry url = *target.find("url");
    TargetUrl address{.text = layers_.secret(url), .folder = url.line == 0 ? "" : document_.folder};
    const Entry* password = target.find("password");
    if (password != nullptr && (parts_ & kSink) != 0) address.password = layers_.secret(*password);
    // Elsewhere that key is the source's.
    std::erase_if(target.entries, [](const Entry& entry) { return entry.key == "password"; });
    return {.origin = {url.line == 0 ? "to" : "url", "", url.line},
            .url = address,
            .draft = merge(below, target)};
  }

  // `to` holds a URL or a target's name.
  Section target_of_to(const Entry& to) const {
    if (to.text.find(':') == std::string::npos) return *target_for(to);
    return {.line = to.line, .entries = {{"url", to.text, to.line}}};
  }

  std::vector<Section> targets_of(const Sections& own) const {
    std::vector<Section> targets = listed_targets(own);
    const Entry* to = options_.find("to");
    if (to == nullptr) return targets;
    if (to->text.find(':') != std::string::npos) return {target_of_to(*to)};
    const int line = target_for(*to)->line;
    std::erase_if(targets, [line](const Section& target) { return target.line != line; });
    return targets;
  }

  std::vector<Section> listed_targets(const Sections& own) const {
    const auto lists = [](const Section* one) { return one->find("targets") || one->find("to"); };
    std::vector<Section> targets;
    if (const auto listing = std::find_if(own.rbegin(), own.rend(), lists); listing != own.rend()) {
      for (const Entry& entry : (*listing)->entries) {
        if (entry.key == "to") targets.push_back(target_of_to(entry));
        if (entry.key == "targets" && !entry.text.empty()) targets.push_back(*target_for(entry));
      }
      return targets;
    }
    const Entry* to = document_.top.find("to");
    if (to != nullptr && to->text.find(':') == std::string::npos) return {target_of_to(*to)};
    targets = document_.targets;
    if (to != nullptr) targets.push_back(target_of_to(*to));
    // `apply` must be told where to write.
    const bool only_applies = (parts_ & (kFollow | kSource | kPosition | kStatus)) == kFollow;
    if (targets.empty() && !only_applies) {
      targets.push_back(target_of_to({"to", Settings{.name = "{name}"}.default_target(), own.back()->line}));
    }
    return targets;
  }

  const Document& document_;
  unsigned parts_;
  const Section& options_;
  Layers layers_;
  std::vector<std::string> target_names_;
};

}  // namespace

Plan Plan::of(const Document& document, unsigned parts, const Section& options) {
  return Planner(document, parts, options).run();
}

Candidate SourcePlan::job(const Document& document, const std::string& wanted,
                          const std::string& place) const {
  const auto completed = [&](Settings settings) {
    settings.name = wanted;
    settings.source.location = place;
    try {
      settings.complete();
      if (!settings.log.brokers.empty() && !pattern) stream::open_log(settings.log);
    } catch (const UsageError& error) {
      document.refuse(line, error.what());
    }
    return settings;
  };
  Candidate candidate{.job = {.source = completed(draft.settings), .paused = paused}, .line = line};
  Job& job = candidate.job;
  const std::string& given = job.source.name;
  candidate.names = name_keys(given);
  std::string described = fmt::format("{}\n{}\n{}\n{}", given, place, paused, draft.digest);
  for (const Target& target : targets) {
    Settings& settings = job.targets.emplace_back(completed(target.draft.settings));
    settings.sink.sharers = targets.size();
    settings.sink.url = document.about(target.origin, [&] { return target.url.of(given); });
    const std::string key = tables_key(settings.sink.url, given);
    if (const auto twin = std::ranges::find(candidate.tables, key); twin != candidate.tables.end()) {
      const int first = targets[static_cast<std::size_t>(twin - candidate.tables.begin())].origin.line;
      document.refuse(line, fmt::format("this source has one target twice, from lines {} and {}: remove one",
                                        first, target.origin.line));
    }
    candidate.tables.push_back(key);
    described += '\n' + settings.sink.url + '\n' + target.draft.digest;
  }
  job.fingerprint = digest_of(described);
  return candidate;
}

}  // namespace notestream::app::config
