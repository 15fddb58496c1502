#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace notestream::state {

// A part of the state folder is damaged or gone. Trying again within the process cannot help.
class Broken : public Error {
 public:
  using Error::Error;
};

// One source's part of the state folder.
class Folder {
 public:
  // Throws UsageError for a name that cannot be a folder's.
  Folder(const std::filesystem::path& state, const std::string& source);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path ledger() const { return path_ / "ledger"; }
  std::filesystem::path log() const { return path_ / "log"; }

 private:
  std::filesystem::path path_;
};

// Creates a folder and claims it for one detector, until this object or the process dies.
class Claim {
 public:
  // Throws Error when another detector has it.
  explicit Claim(const Folder& folder);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // Unless this is called, a folder that the claim created goes with it: bad input leaves nothing behind.
  void keep() { created_.clear(); }

 private:
  std::vector<std::filesystem::path> created_;  // The source's folder, then its parents.
  File lock_;
};

}  // namespace notestream::state
