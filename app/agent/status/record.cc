#include "app/agent/status/record.h"

#include <xxhash.h>

#include <algorithm>

namespace notestream::app {

std::string record_key(std::string_view source, std::string_view target) {
  const std::string both = fmt::format("{}/{}", source, target);
  return fmt::format("{:016x}", XXH3_64bits(both.data(), both.size()));
}

std::optional<std::uint64_t> records_between(const stream::Bookmark& offsets, const stream::Bookmark& end) {
  if (end.log_id.empty() || (!offsets.log_id.empty() && offsets.log_id != end.log_id)) return std::nullopt;
  std::uint64_t count = 0;
  for (const auto& [partition, last] : end.partitions) {
    const auto found = offsets.partitions.find(partition);
    const stream::Offset reached =
        found == offsets.partitions.end() ? stream::Offset{} : found->second.offset;
    if (last.offset > reached) {
      count += static_cast<std::uint64_t>(last.offset) - static_cast<std::uint64_t>(reached);
    }
  }
  return count;
}

SourceStatus combine(DetectorRecord detector, std::vector<TargetRecord> targets) {
  SourceStatus source = std::move(detector.status);
  if (source.last_success && detector.purge_interval > std::chrono::days(0)) {
    source.stubs_purged_at = *source.last_success + *detector.purge_interval;
  }
  for (TargetRecord& record : targets) {
    TargetStatus& target = source.targets.emplace_back(std::move(record.status));
    // Sink and detector have each seen an end of the log, and either can be the later one.
    target.lag = std::max(target.lag, records_between(target.offsets, detector.log_end));
  }
  return source;
}

std::string shown_location(const std::string& location) {
  const std::size_t scheme = location.find("://");
  // A Notes server's name can hold an @, and its address has no login.
  if (scheme == std::string::npos || location.starts_with("notes://")) return location;
  std::string rest = location.substr(scheme + 3);
  if (const std::size_t login = rest.rfind('@'); login != std::string::npos) rest.erase(0, login + 1);
  return location.substr(0, scheme + 3) + rest.substr(0, rest.find('?'));
}

std::string_view phase_name(Phase phase) {
  switch (phase) {
    case Phase::kWaiting:
      return "waiting";
    case Phase::kWorking:
      return "working";
    case Phase::kIdle:
      return "idle";
    case Phase::kFailing:
      return "failing";
    case Phase::kPaused:
      return "paused";
    case Phase::kStopped:
      break;
  }
  return "stopped";
}

}  // namespace notestream::app
