#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/agent/status/record.h"

// Where the status is kept in a state folder:
//
//   NAME/status.json              the detector's record
//   NAME/status-KEY.json          a target's record
//   .status/sources/NAME/...      the same, for a source that has no folder: see StatusFiles::annex()
//   .status/ID.lock, ID.json      a running process: see Presence
namespace notestream::app {

inline std::filesystem::path status_folder(const std::filesystem::path& state) { return state / ".status"; }

// Nothing when the file is not there, or is damaged, which is logged. Throws NewerFormat, and Error when it
// cannot be opened.
template <typename Record>
std::optional<Record> load_record(const std::filesystem::path& path);

// A reader sees the old text or the new. It is not synced: a status is not worth the wait. Throws Error.
void replace_file(const std::filesystem::path& path, std::string_view text, const std::string& agent);

// The status files of one source.
class StatusFiles {
 public:
  StatusFiles(std::filesystem::path state, std::string source)
      : state_(std::move(state)), source_(std::move(source)) {}

  // The sources that have a ledger or a status there. Throws Error.
  static std::vector<std::string> sources_in(const std::filesystem::path& state);

  const std::filesystem::path& state() const { return state_; }
  const std::string& source() const { return source_; }
  std::filesystem::path home() const { return state_ / source_; }
  // Only a detector creates a source's folder. The records of a source that could never be opened, or that
  // is only applied here, are kept aside.
  std::filesystem::path annex() const { return status_folder(state_) / "sources" / source_; }

  // The file's name for a target, or for the detector when that is empty.
  std::string name_for(const std::string& target) const;
  // The later of the two that can have that name.
  std::filesystem::path latest(const std::string& name) const;
  std::vector<std::string> target_names() const;
  // Takes a file out of the annex, and the annex with its last file.
  void clear_annex(const std::string& name) const;

 private:
  std::filesystem::path state_;
  std::string source_;
};

}  // namespace notestream::app
