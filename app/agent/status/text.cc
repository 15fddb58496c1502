#include "app/agent/status/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "app/reports/file_names.h"
#include "stream/position.h"

namespace notestream::app {
namespace {

using std::chrono::days, std::chrono::hours, std::chrono::minutes, std::chrono::seconds;
using Row = std::vector<std::string>;

constexpr const char* kNone = "-";
// A longer cell moves the rest of its own row, and no other.
constexpr std::size_t kWidestColumn = 40;
constexpr std::size_t kMostNamed = 3;

std::string count_text(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }
std::string count_text(std::optional<std::uint64_t> count) { return count ? count_text(*count) : kNone; }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string span_text(Hundredths span) {
  span = std::max(span, Hundredths(0));
  if (span < minutes(2)) return fmt::format("{} s", span / seconds(1));
  if (span < hours(2)) return fmt::format("{} min", span / minutes(1));
  if (span < days(2)) return fmt::format("{} h", span / hours(1));
  return fmt::format("{} days", span / days(1));
}

std::string age_text(std::optional<Instant> time, Instant present) {
  return time ? span_text(present - *time) + " ago" : "never";
}

std::string time_with_age(std::optional<Instant> time, Instant present) {
  return time ? fmt::format("{} ({})", age_text(time, present), Time::of(*time).text()) : "never";
}

// 2024-05-01 10:00:00
std::string short_time(Instant time) {
  std::string text = Time::of(time).text();
  std::ranges::replace(text, 'T', ' ');
  return text.substr(0, text.rfind('.'));
}

std::string purge_text(std::optional<Instant> purge, Instant present) {
  if (!purge) return kNone;
  return *purge <= present ? "overdue" : span_text(*purge - present);
}

template <typename Status>
std::string state_text(const Status& status) {
  std::string text(phase_name(status.phase));
  if (status.progress && status.progress->total > 0) {
    const double share =
        static_cast<double>(status.progress->done) / static_cast<double>(status.progress->total);
    text += fmt::format(" {}%", static_cast<int>(std::min(share, 1.0) * 100));
  }
  return text;
}

// In the cells of a terminal, as fmt counts them when it pads.
std::size_t width_of(const std::string& text) {
  return kWidestColumn - (fmt::formatted_size("{:{}}", text, kWidestColumn) - text.size());
}

// `alignments` has < or > for each column. One that is empty below its heading is left out.
std::string aligned(const std::vector<Row>& rows, std::string_view alignments, std::string_view indent = "") {
  std::vector<std::size_t> widths(alignments.size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    if (std::all_of(rows.begin() + 1, rows.end(), [column](const Row& row) { return row[column].empty(); }))
      continue;
    for (const Row& row : rows) widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::string out;
  for (const Row& row : rows) {
    std::string line(indent);
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      line += alignments[column] == '<' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                        : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

template <typename Status>
std::string state_counts(const std::vector<const Status*>& all, std::string_view noun) {
  std::map<Phase, std::uint64_t> counts;
  for (const Status* status : all) ++counts[status->phase];
  Row parts;
  for (const auto& [phase, count] : counts) parts.push_back(fmt::format("{} {}", count, phase_name(phase)));
  return fmt::format("{}: {}.", counted(all.size(), noun), fmt::join(parts, ", "));
}

std::string first_few(const Row& names) {
  const std::size_t named = std::min(names.size(), kMostNamed);
  std::string text = fmt::format("{}", fmt::join(std::span(names).first(named), ", "));
  return names.size() > named ? fmt::format("{} and {} more", text, names.size() - named) : text;
}

// When a server is down, hundreds of sources have the same to say.
class Troubles {
 public:
  explicit Troubles(Instant present) : present_(present) {}

  void add(const SourceStatus& source) {
    if (source.phase == Phase::kFailing && source.last_error) add(source, failure_text(*source.last_error));
    if (source.stubs_purged_at && *source.stubs_purged_at <= present_) {
      add(source,
          "not read for longer than deletion stubs are kept, so a full comparison has to find deletions");
    }
    for (const TargetStatus& target : source.targets) {
      if (target.phase == Phase::kFailing && target.last_error) {
        const std::string text = failure_text(*target.last_error);
        add(source, text.find(target.target) != std::string::npos ? text : target.target + ": " + text);
      }
      if (target.dead_letters > 0) {
        add(source, fmt::format("{} has {} in _notestream_dead_letters", target.target,
                                counted(target.dead_letters, "record")));
      }
    }
  }

  std::string text(const std::vector<std::string>& problems) const {
    std::string out;
    for (const auto& [message, names] : troubles_) {
      out += fmt::format("  {}\n", one_line(first_few(names) + ": " + message));
    }
    for (const std::string& problem : problems) out += fmt::format("  {}\n", one_line(problem));
    return out.empty() ? out : "\nProblems\n" + out;
  }

 private:
  static std::string failure_text(const Failure& failure) {
    if (failure.unids.empty() || failure.message.find(failure.unids.front()) != std::string::npos) {
      return failure.message;
    }
    return fmt::format("{} ({})", failure.message, first_few(failure.unids));
  }

  void add(const SourceStatus& source, const std::string& message) {
    const auto [found, is_new] = index_.try_emplace(message, troubles_.size());
    if (is_new) troubles_.emplace_back(message, Row());
    troubles_[found->second].second.push_back(source.name);
  }

  Instant present_;
  std::vector<std::pair<std::string, Row>> troubles_;
  std::map<std::string, std::size_t> index_;
};

std::string field(std::string_view name, std::string_view value) {
  return fmt::format("  {:14}{}\n", name, one_line(value));
}

std::string error_fields(const std::optional<Failure>& failure, Instant present) {
  if (!failure) return "";
  std::string out = field("Last error", time_with_age(failure->time, present)) + field("", failure->message);
  for (const std::string& unid : failure->unids) out += field("", unid);
  return out;
}

std::string runs_table(const std::vector<PastRun>& runs) {
  std::vector<Row> rows{{"STARTED (UTC)", "TOOK", "CREATED", "UPDATED", "DELETED", "FAILED", "RESULT"}};
  for (const PastRun& run : runs) {
    rows.push_back({short_time(run.started), fmt::format("{:.2f} s", run.seconds),
                    count_text(run.changes.created), count_text(run.changes.updated),
                    count_text(run.changes.deleted), count_text(run.failed),
                    run.succeeded ? "ok" : "failed"});
  }
  return aligned(rows, "<>>>>><", "  ");
}

}  // namespace

std::string status_table(const std::vector<SourceStatus>& sources, const std::vector<std::string>& problems,
                         Instant present) {
  Troubles troubles(present);
  if (sources.empty()) return troubles.text(problems);
  std::vector<Row> rows{{"SOURCE", "STATE", "DOCUMENTS", "SINCE (UTC)", "LAST SUCCESS", "PURGE IN", "SINK",
                         "LAG", "DEAD LETTERS", "TARGET"}};
  const std::size_t columns = rows.front().size();
  std::vector<const SourceStatus*> all_sources;
  std::vector<const TargetStatus*> all_targets;
  for (const SourceStatus& source : sources) {
    troubles.add(source);
    all_sources.push_back(&source);
    const Row own{one_line(source.name),
                  state_text(source),
                  count_text(source.documents),
                  source.since ? short_time(*source.since) : kNone,
                  age_text(source.last_success, present),
                  purge_text(source.stubs_purged_at, present)};
    if (source.targets.empty()) rows.emplace_back(own).resize(columns);
    for (const TargetStatus& target : source.targets) {
      all_targets.push_back(&target);
      Row& row = rows.emplace_back(&target == source.targets.data() ? own : Row(own.size()));
      row.insert(row.end(),
                 {state_text(target), count_text(target.lag),
                  target.dead_letters > 0 ? count_text(target.dead_letters) : "", one_line(target.target)});
    }
  }
  std::string out = aligned(rows, "<<><>><>><") + '\n' + state_counts(all_sources, "source");
  if (!all_targets.empty()) out += ' ' + state_counts(all_targets, "target");
  return out + '\n' + troubles.text(problems);
}

std::string status_in_full(const SourceStatus& source, const std::vector<std::string>& problems,
                           Instant present) {
  std::string out = fmt::format("Source {}\n", one_line(source.name));
  if (!source.location.empty()) out += field("Location", source.location);
  out += field("State", state_text(source));
  out += field("Since", source.since ? Time::of(*source.since).text() : "beginning");
  out += field("Last success", time_with_age(source.last_success, present));
  out += field("Documents", source.documents ? count_text(*source.documents) : "unknown");
  out += field("Purge in", source.stubs_purged_at
                               ? fmt::format("{} ({})", purge_text(source.stubs_purged_at, present),
                                             Time::of(*source.stubs_purged_at).text())
                               : "unknown");
  out += error_fields(source.last_error, present);
  if (!source.runs.empty()) out += "\nRecent runs\n" + runs_table(source.runs);
  for (const TargetStatus& target : source.targets) {
    out += fmt::format("\nTarget {}\n", one_line(target.target));
    out += field("State", state_text(target));
    out +=
        field("Offsets", target.offsets.partitions.empty() ? "beginning" : stream::describe(target.offsets));
    out += field("Lag", target.lag ? counted(*target.lag, "record") : "unknown");
    out += field("Dead letters", count_text(target.dead_letters));
    out += field("Last success", time_with_age(target.last_success, present));
    out += error_fields(target.last_error, present);
  }
  return out + Troubles(present).text(problems);
}

}  // namespace notestream::app
