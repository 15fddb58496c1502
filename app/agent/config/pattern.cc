#include "app/agent/config/pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "app/agent/config/addresses.h"
#include "base/error.h"

namespace notestream::app::config {
namespace {

namespace fs = std::filesystem;
using Names = std::span<const std::string>;

constexpr std::string_view kAnyDepth = "**";
// Folders that all link to each other have more paths than any walk can take.
constexpr int kMostVisitsByLink = 4;

std::vector<std::string> split(const fs::path& path) {
  std::vector<std::string> parts;
  for (const fs::path& part : path) {
    if (!part.empty() && part != ".") parts.push_back(part.string());
  }
  return parts;
}

// For fnmatch, to which [ is a wildcard too.
std::vector<std::string> split_pattern(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped += c == '[' ? "\\[" : std::string(1, c);
  std::vector<std::string> parts = split(escaped);
  const auto both_deep = [](const auto& a, const auto& b) { return a == kAnyDepth && b == kAnyDepth; };
  parts.erase(std::unique(parts.begin(), parts.end(), both_deep), parts.end());
  return parts;
}

void lower_ending(std::string& name) {
  for (std::size_t i = name.rfind('.'); i < name.size(); ++i) {
    if (name[i] >= 'A' && name[i] <= 'Z') name[i] = static_cast<char>(name[i] - 'A' + 'a');
  }
}

enum class Fit : std::uint8_t { kWhole, kLeadsToMatch, kBelowMatch };

bool fits(Names pattern, Names names, Fit fit) {
  const bool excluding = fit == Fit::kBelowMatch;
  if (pattern.empty()) return excluding || (names.empty() && fit == Fit::kWhole);
  if (names.empty()) return fit == Fit::kLeadsToMatch;
  if (pattern[0] == kAnyDepth) {
    return fits(pattern.subspan(1), names, fit) ||
           ((excluding || !names[0].starts_with('.')) && fits(pattern, names.subspan(1), fit));
  }
  return fnmatch(pattern[0].c_str(), names[0].c_str(), excluding ? FNM_CASEFOLD : FNM_PERIOD) == 0 &&
         fits(pattern.subspan(1), names.subspan(1), fit);
}

std::string joined(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + '/' + name;
}

std::optional<std::string> below(const std::string& folder, const std::string& path) {
  const std::string start = joined(folder, "");
  return path.starts_with(start) ? std::optional(path.substr(start.size())) : std::nullopt;
}

}  // namespace

class Pattern::Walk {
 public:
  explicit Walk(const Pattern& pattern) : pattern_(pattern), real_root_(real_path(pattern.root_)) {}

  Found run() {
    enter({.path = pattern_.root_, .real = real_root_});
    std::ranges::sort(found_.matches, {}, &Match::path);
    return std::move(found_);
  }

 private:
  void enter(const Match& folder) {
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator it(folder.path, error), end; !error && it != end; it.increment(error)) {
      entries.push_back(*it);
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      found_.faults.push_back(
          fmt::format("cannot look into {}: {}: give this user that folder, or exclude it", folder.path,
                      error.message()));
    }
    open_.push_back(folder.real);
    for (const fs::directory_entry& entry : entries) {
      names_.push_back(entry.path().filename());
      if (!pattern_.is_excluded(names_)) visit(folder, entry);
      names_.pop_back();
    }
    open_.pop_back();
  }

  void visit(const Match& folder, const fs::directory_entry& entry) {
    const std::string& name = names_.back();
    std::error_code ignored;
    const bool is_link = entry.is_symlink(ignored);
    const bool is_folder = entry.is_directory(ignored);
    const bool wanted = is_folder ? name != "lost+found" && fits(pattern_.parts_, names_, Fit::kLeadsToMatch)
                                  : entry.is_regular_file(ignored) && pattern_.matches(names_);
    if (!wanted) return;
    Match match{.path = entry.path(),
                .below = joined(folder.below, name),
                .real = is_link ? real_path(entry.path()).string() : joined(folder.real, name),
                .linked = folder.linked || is_link};
    if (match.linked) {
      const auto inside = below(real_root_, match.real);
      if (inside && pattern_.is_excluded(split(*inside))) return;
    }
    if (!is_folder) {
      found_.matches.push_back(std::move(match));
    } else if (!match.linked || (!leads_back(match.real) && ++visits_[match.real] <= kMostVisitsByLink)) {
      enter(match);
    }
  }

  bool leads_back(const std::string& real) const {
    return std::ranges::any_of(open_, [&](const auto& open) { return open == real || below(real, open); });
  }

  const Pattern& pattern_;
  std::string real_root_;
  Parts names_;
  std::vector<std::string> open_;
  std::map<std::string, int> visits_;
  Found found_;
};

bool Pattern::is_one(const std::string& text) {
  return !is_url(text) && text.find_first_of("*?") != std::string::npos;
}

Pattern::Pattern(const fs::path& folder, const std::string& text) : folder_(folder) {
  const std::string plain = plain_path(text);
  const std::size_t fixed = plain.rfind('/', plain.find_first_of("*?")) + 1;
  root_ = path_from(folder, plain.substr(0, fixed));
  parts_ = split_pattern(plain.substr(fixed));
  if (parts_.back() == kAnyDepth || plain.ends_with('/')) {
    throw UsageError("a pattern finds files: end it with their ending, as in **/*.nsf");
  }
  for (const std::string& part : parts_) {
    if (part == ".." || (part != kAnyDepth && part.find(kAnyDepth) != std::string::npos)) {
      throw UsageError("** stands alone between slashes, as in data/**/*.nsf, and no .. follows a wildcard");
    }
  }
  lower_ending(parts_.back());
}

void Pattern::exclude(const std::string& text) {
  const std::string plain = plain_path(text);
  // Written like the pattern itself, with its fixed part.
  const auto inside = below(root_, path_from(folder_, plain));
  if (inside && !inside->empty()) exclusions_.push_back(split_pattern(*inside));
  if (plain.starts_with('/')) {
    if (!inside) throw UsageError("{} is not below {}", plain, root_.string());
    return;
  }
  Parts parts = split_pattern(plain);
  if (parts.size() == 1) parts.emplace(parts.begin(), kAnyDepth);
  exclusions_.push_back(std::move(parts));
  // What is left of FOLDER/** spares the walk that folder.
  for (Parts& exclusion : exclusions_) {
    if (exclusion.size() > 1 && exclusion.back() == kAnyDepth) exclusion.pop_back();
  }
}

bool Pattern::matches(const Parts& below) const {
  Parts names = below;
  lower_ending(names.back());
  return fits(parts_, names, Fit::kWhole);
}

bool Pattern::is_excluded(const Parts& below) const {
  return std::ranges::any_of(exclusions_,
                             [&](const Parts& one) { return fits(one, below, Fit::kBelowMatch); });
}

Pattern::Found Pattern::find() const { return Walk(*this).run(); }

std::optional<std::string> Pattern::covers(const fs::path& path) const {
  auto inside = below(root_, path);
  if (!inside) inside = below(real_path(root_), real_path(path));
  if (!inside) return std::nullopt;
  const Parts names = split(*inside);
  return !names.empty() && matches(names) && !is_excluded(names) ? inside : std::nullopt;
}

}  // namespace notestream::app::config
