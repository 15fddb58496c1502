#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "app/agent/settings.h"
#include "sinks/audit.h"

namespace notestream::app {

// How a source compares with what its tables really hold.
struct Verification {
  static constexpr std::size_t kMostDetails = 5000;  // Of faults, and again of what is on its way.
  static constexpr std::size_t kMostSuspects = 100'000;

  enum class Verdict : std::uint8_t { kMissing, kDiffering, kSurplus };

  // Each document or row is in at most one of the last four.
  struct Counts {
    std::uint64_t notes = 0;
    std::uint64_t sql = 0;
    std::uint64_t missing = 0;
    std::uint64_t differing = 0;
    std::uint64_t surplus = 0;
    std::uint64_t on_its_way = 0;

    std::uint64_t faults() const { return missing + differing + surplus; }
    std::uint64_t& of(Verdict verdict, bool late);
  };
  struct Form {
    Place place;
    Counts counts;
  };
  // A document or a row that is not as it should be.
  struct Suspect {
    Unid unid;
    std::uint32_t form = 0;  // In `forms`.
    Verdict verdict = Verdict::kDiffering;
    bool on_its_way = false;
  };
  struct Unreadable {
    Unid unid;
    std::string reason;
  };

  std::vector<Form> forms;
  std::deque<Suspect> suspects;  // All for a repair, and otherwise kMostSuspects.
  std::vector<sinks::Difference> faults;
  std::vector<sinks::Difference> on_their_way;
  std::vector<Unreadable> unreadable;  // The first kMostDetails.
  std::uint64_t failed = 0;            // All of them.
  std::uint64_t unproven = 0;          // Rows whose document the source may have without listing it.
  std::string incomplete;              // Why it may, as a clause.
  std::uint64_t repaired = 0;

  // Stands in `forms` for the attachments without a document. Those of one UNID count as one surplus row.
  static Place stray_attachments();

  Counts total() const;
  bool equal() const { return total().faults() + total().on_its_way + failed == 0; }
};

// The UNIDs of --sample: documents that the filter selects, each as likely as any other.
std::vector<Unid> draw_sample(const Settings& settings, Task& task);

// Changes and creates nothing. Covers `settings.verify.unids`, or without any, everything.
Verification verify(const Settings& settings, Task& task);

void print_verification(const Settings& settings, const Verification& verification);
// Throws UsageError unless the path can be that of a new report.
void check_report_path(const std::filesystem::path& path);
void write_report(const Settings& settings, const Verification& verification);

}  // namespace notestream::app
