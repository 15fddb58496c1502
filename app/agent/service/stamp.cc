#include "app/agent/service/stamp.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <array>
#include <chrono>

#include "cdc/sources/dxl/export_files.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// True for a folder, which adds nothing.
bool add(Stamp& stamp, const char* path) {
  struct stat status{};
  if (::stat(path, &status) != 0) return false;
  if (S_ISDIR(status.st_mode)) return true;
  const std::array<std::int64_t, 6> facts{static_cast<std::int64_t>(status.st_ino),
                                          status.st_size,
                                          status.st_mtim.tv_sec,
                                          status.st_mtim.tv_nsec,
                                          status.st_ctim.tv_sec,
                                          status.st_ctim.tv_nsec};
  // A sum, so that the order of a listing does not matter.
  stamp.digest += XXH3_64bits(facts.data(), sizeof facts);
  const auto changed =
      std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  const auto tick = status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms;
  if (std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - changed) < tick)
    stamp.settled = false;
  return false;
}

}  // namespace

Stamp Stamp::of_source(const fs::path& path) {
  Stamp stamp{.settled = true};
  if (!add(stamp, path.c_str())) return stamp;
  try {
    for (const std::string& file : dxl::files_below(path)) add(stamp, file.c_str());
  } catch (const fs::filesystem_error&) {
    // The poll that this brings about names the cause.
    stamp.digest = 1;
  }
  return stamp;
}

Stamp Stamp::of(const fs::path& path) {
  Stamp stamp{.settled = true};
  if (!add(stamp, path.c_str())) return stamp;
  std::error_code error;
  for (fs::directory_iterator file(path, error); !error && file != fs::directory_iterator();
       file.increment(error))
    add(stamp, file->path().c_str());
  return stamp;
}

}  // namespace notestream::app
