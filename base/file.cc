#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"

namespace notestream {
namespace {

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

[[noreturn]] void fail_on(const std::filesystem::path& path, std::string_view action) {
  if (errno == ENOSPC)
    throw TransientError("cannot {} {}: the disk is full, so free some space", action, path.string());
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot {} {}: {}", action, path.string(), cause);
}

}  // namespace

File::File(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_on(path, "open");
  return {path, descriptor};
}

File File::open_or_create(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kOwnerOnly);
  if (descriptor < 0) fail_on(path, "create");
  return {path, descriptor};
}

File File::create_new(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kOwnerOnly);
  if (descriptor < 0) fail_on(path, "create");
  return {path, descriptor};
}

File File::temporary(const std::filesystem::path& folder) {
  std::string name = folder / "scratch-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) fail_on(folder, "create a temporary file in");
  ::unlink(name.c_str());
  return {name, descriptor};
}

void File::fail(std::string_view action) const { fail_on(path_, action); }

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("examine");
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> buffer) const {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count =
        ::pread(descriptor_, buffer.data() + done, buffer.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail("write");
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

void create_private_folder(const std::filesystem::path& folder) {
  std::filesystem::path reached;
  for (const auto& part : folder) {
    reached /= part;
    if (::mkdir(reached.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_on(reached, "create the folder");
  }
}

std::string file_stamp(const std::filesystem::path& path) {
  using std::chrono::nanoseconds, std::chrono::seconds, std::chrono::system_clock;
  constexpr std::chrono::milliseconds kLongestTick(11);
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail_on(path, "open");
  const auto changed = seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
  const auto age = system_clock::now().time_since_epoch() - changed;
  if (age >= nanoseconds::zero() && age < kLongestTick) std::this_thread::sleep_for(kLongestTick - age);
  return fmt::format("{}:{}:{}.{}:{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, changed.count());
}

}  // namespace notestream
