#include "app/agent/status/presence.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "app/agent/status/files.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;

// The bytes of the lock file that are locked.
constexpr off_t kAlive = 0;
constexpr off_t kUnsaved = 1;

struct flock lock_of(off_t byte, short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

bool set_lock(const File& file, off_t byte, short type) {
  struct flock lock = lock_of(byte, type);
  return ::fcntl(file.descriptor(), F_OFD_SETLK, &lock) == 0;
}

bool is_locked(const fs::path& path, off_t byte) {
  try {
    const File file = File::open_to_read(path);
    struct flock lock = lock_of(byte, F_RDLCK);
    return ::fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  } catch (const Error&) {
    return false;
  }
}

std::vector<fs::path> lock_files(const fs::path& folder) {
  std::vector<fs::path> locks;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() == ".lock") locks.push_back(entry->path());
  }
  return locks;
}

void remove_agent(fs::path lock) {
  std::error_code ignored;
  fs::remove(lock, ignored);
  fs::remove(lock.replace_extension(".json"), ignored);
  fs::remove(lock.replace_extension(".draft"), ignored);
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace

Presence::Presence(const fs::path& state, std::string agent)
    : folder_(status_folder(state)), agent_(std::move(agent)), state_is_new_(!is_there(state)) {}

Presence::~Presence() {
  if (!lock_) return;
  remove_agent(lock_->path());
  // Only an empty folder goes.
  std::error_code ignored;
  if (fs::remove(folder_, ignored) && state_is_new_) fs::remove(folder_.parent_path(), ignored);
}

bool Presence::hold() {
  if (lock_ && is_there(lock_->path())) return false;
  create_private_folder(folder_);
  // Left by killed processes. One that is caught just before its lock comes back with its next call.
  for (const fs::path& other : lock_files(folder_)) {
    if (!is_locked(other, kAlive)) remove_agent(other);
  }
  File file = File::open_or_create(folder_ / (agent_ + ".lock"));
  if (!set_lock(file, kAlive, F_WRLCK)) throw Error("cannot lock {}", file.path().string());
  lock_ = std::move(file);
  unsaved_ = false;
  return true;
}

void Presence::publish(const AgentRecord& record) {
  replace_file(folder_ / (agent_ + ".json"), encode(record), agent_);
}

void Presence::set_unsaved(bool unsaved) {
  if (lock_ && unsaved != unsaved_ && set_lock(*lock_, kUnsaved, unsaved ? F_WRLCK : F_UNLCK))
    unsaved_ = unsaved;
}

std::string new_agent_id() {
  // In containers, many processes have the same number.
  return fmt::format("{}-{:08x}", ::getpid(), std::random_device()());
}

bool is_alive(const fs::path& state, const std::string& agent) {
  return is_locked(status_folder(state) / (agent + ".lock"), kAlive);
}

std::map<std::string, AgentRecord> living_agents(const fs::path& state) {
  std::map<std::string, AgentRecord> agents;
  for (const fs::path& lock : lock_files(status_folder(state))) {
    if (!is_locked(lock, kAlive)) continue;
    const std::string id = lock.stem();
    AgentRecord& record = agents[id];
    record = load_record<AgentRecord>(fs::path(lock).replace_extension(".json")).value_or(AgentRecord());
    if (is_locked(lock, kUnsaved)) {
      record.problems.push_back(
          fmt::format("process {} cannot save its status, so this may be out of date: see its log",
                      id.substr(0, id.find('-'))));
    }
  }
  return agents;
}

}  // namespace notestream::app
