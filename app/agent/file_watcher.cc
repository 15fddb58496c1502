#include "app/agent/file_watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace notestream::app {

FileWatcher::FileWatcher(const std::filesystem::path& path)
    : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), wake_(eventfd(0, EFD_CLOEXEC)) {
  std::error_code ignored;
  folder_ = std::filesystem::absolute(path, ignored);
  if (!std::filesystem::is_directory(folder_, ignored)) {
    // The folder is watched, since a file that is replaced by renaming is another file.
    file_ = folder_.filename();
    folder_ = folder_.parent_path();
  }
  inotify_add_watch(events_, folder_.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO);
}

FileWatcher::~FileWatcher() {
  ::close(events_);
  ::close(wake_);
}

void FileWatcher::wait(std::chrono::milliseconds longest, const std::stop_token& stop) {
  using std::chrono::milliseconds, std::chrono::steady_clock;
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_, 1); });
  const auto deadline = steady_clock::now() + longest;
  while (!stop.stop_requested()) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now());
    if (left <= milliseconds::zero()) return;
    std::array watched{pollfd{.fd = events_, .events = POLLIN}, pollfd{.fd = wake_, .events = POLLIN}};
    ::poll(watched.data(), watched.size(), static_cast<int>(std::min(left, milliseconds(60'000)).count()));
    if (take_events()) return;
  }
}

bool FileWatcher::take_events() {
  bool ours = false;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(events_, buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      at += sizeof event;
      ours = ours || file_.empty() || event.len == 0 || file_ == at;
      at += event.len;
    }
  }
  return ours;
}

}  // namespace notestream::app
