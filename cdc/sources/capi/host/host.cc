#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <cstdlib>
#include <optional>
#include <thread>

#include "cdc/notes/bytes.h"
#include "cdc/sources/capi/capi_source.h"
#include "cdc/sources/capi/host/requests.h"

namespace notestream::cdc {
namespace capi {
namespace {

void wait_for(short events) {
  pollfd socket{.fd = kHostDescriptor, .events = events, .revents = 0};
  while (poll(&socket, 1, -1) < 0) {
  }
}

// Ends this process soon after its parent, even while the library hangs. A parent-death signal would come
// when the starting thread ends, and would leave no time for NotesTerm.
void die_with_parent() {
  std::thread([] {
    wait_for(POLLRDHUP);
    std::this_thread::sleep_for(std::chrono::seconds(2));
    std::_Exit(1);
  }).detach();
}

std::string take_text(std::string_view& bytes) {
  std::string text(bytes.substr(0, bytes.find('\0')));
  bytes = notes::slice_from(bytes, text.size() + 1);
  return text;
}

// The library, from NotesInitExtended to NotesTerm.
class Session {
 public:
  Session(const std::filesystem::path& folder, const std::filesystem::path& ini_file)
      : library_(folder / "libnotes.so"), program_(folder / "notestream"), ini_("=" + ini_file.string()) {
    // Notes programs are started from their data folder.
    std::error_code ignored;
    if (!ini_file.empty()) std::filesystem::current_path(ini_file.parent_path(), ignored);
    arguments_ = {program_.data(), ini_file.empty() ? nullptr : ini_.data(), nullptr};
    // Its messages cannot be loaded before it has started.
    if (const Status status = library_.init(ini_file.empty() ? 1 : 2, arguments_.data()); status != 0) {
      throw Error(
          "the Notes library did not start (0x{:04X}): name its notes.ini with --notes-ini, and run as the "
          "user who owns its data folder",
          status);
    }
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    close();
    library_.term();
  }

  void log_in(const std::string& id_file, const std::string& password) {
    constexpr Dword kLeaveIniAlone = 0x0008;
    const Status status =
        library_.switch_id(library_.to_lmbcs(id_file).data(), library_.to_lmbcs(password).data(),
                           user_.data(), static_cast<Word>(user_.size() - 1), kLeaveIniAlone, nullptr);
    if (code_of(status) == Code::kBadPassword) {
      throw LoginRefused(
          "the password does not unlock the ID file {}: give the right one in NOTESTREAM_PASSWORD or with "
          "--password",
          id_file);
    }
    library_.check(status, "use the ID file " + id_file);
  }

  void choose(const std::string& server, const std::string& file) {
    const std::string server_name = library_.to_lmbcs(server);
    path_ = library_.to_lmbcs(file);
    std::array<char, 256> path{};
    if (server_name.size() + path_.size() + 2 >= path.size())
      throw Error("the server and path have more than 253 bytes, which is the limit");
    if (server.empty()) return;
    library_.check(library_.construct_path(nullptr, server_name.c_str(), path_.c_str(), path.data()),
                   "form the database's path");
    path_ = path.data();
  }

  // Afresh each time, since a handle keeps the access level and the file that it was opened with.
  DatabaseInfo open() {
    constexpr Dword kAclNote = 0xFFFF'0040;
    close();
    NotesHandle handle = 0;
    const Status status = library_.db_open(path_.c_str(), &handle);
    if (code_of(status) == Code::kNoAccess) {
      throw Error(
          "the ID has No Access: let it use the server, and give it Reader access in the database's ACL");
    }
    if (code_of(status) == Code::kNoSuchFile)
      throw Error("there is no such database: give its path below the server's data folder");
    library_.check(status, "open the database");
    db_.handle = handle;
    DatabaseInfo info{.user = user_};
    library_.db_access(handle, &info.level, &info.access_flags);
    library_.check(library_.db_id(handle, &info.id), "read the database's ID");
    library_.check(library_.db_replica(handle, &info.replica), "read the replica ID");
    library_.check(library_.db_modified(handle, &info.modified.front(), &info.modified.back()),
                   "read the database's time");
    const Header acl = header_of(db_, kAclNote);
    if (is_outage(acl.status)) library_.check(acl.status, "look up the ACL");
    if (!acl.failed()) info.acl_modified = acl.match.modified;
    return info;
  }

  std::string version() const {
    std::array<Dword, 9> parts{};
    if (library_.db_version != nullptr && library_.db_version(db_.handle, parts.data()) == 0 &&
        parts[0] != 0) {
      return fmt::format("Domino {}.{}.{}", parts[0], parts[1], parts[2]);
    }
    Word build = 0;
    library_.check(library_.db_build(db_.handle, &build), "read the server's version");
    return fmt::format("Domino build {}", build);
  }

  // Without the security flag, any agent would run unrestricted.
  void run_agent(const std::string& name) const {
    constexpr Word kAgentClass = 0x0200;
    constexpr Dword kSecurityOn = 0x0001;
    Dword id = 0;
    const Status found = library_.find_design(db_.handle, library_.to_lmbcs(name).c_str(), kAgentClass, &id);
    if (code_of(found) == Code::kNotFound) throw Error("the database has no shared agent named '{}'", name);
    const std::string action = fmt::format("run the agent '{}'", name);
    library_.check(found, action);
    void* agent = nullptr;
    library_.check(library_.agent_open(db_.handle, id, &agent), action);
    const AtExit close_agent([&] { library_.agent_close(agent); });
    void* context = nullptr;
    library_.check(library_.agent_create_context(agent, nullptr, kSecurityOn, &context), action);
    const AtExit destroy_context([&] { library_.agent_destroy_context(context); });
    library_.check(library_.agent_run(agent, context, 0, 0), action);
  }

  const OpenDatabase& database() const { return db_; }

 private:
  void close() {
    if (db_.handle != 0) library_.db_close(std::exchange(db_.handle, 0));
  }

  Library library_;
  std::string program_;
  std::string ini_;
  std::array<char*, 3> arguments_{};  // The library may keep pointers to them.
  decltype(DatabaseInfo::user) user_{};
  std::string path_;
  OpenDatabase db_{.library = library_};
};

class Host {
 public:
  // Ends by throwing HungUp.
  [[noreturn]] void serve() {
    while (true) {
      const Frame request = channel_.receive();
      try {
        channel_.send(Kind::kDone, {answer(request)});
      } catch (const LoginRefused& error) {
        channel_.send(Kind::kLoginRefused, {error.what()});
      } catch (const TransientError& error) {
        channel_.send(Kind::kTransientError, {error.what()});
      } catch (const Error& error) {
        channel_.send(Kind::kError, {error.what()});
      }
      channel_.flush();
    }
  }

 private:
  std::string answer(const Frame& request) {
    if (!session_) {
      start(request.bytes);
      return {};
    }
    const OpenDatabase& db = session_->database();
    switch (request.kind) {
      case Kind::kOpen:
        return std::string(bytes_of(session_->open()));
      case Kind::kVersion:
        return session_->version();
      case Kind::kSearch:
        return std::string(bytes_of(send_matches(db, notes::load<Search>(request.bytes, 0), channel_)));
      case Kind::kRead:
        read(db, request.bytes);
        return {};
      case Kind::kLookUp:
        look_up(db, request.bytes);
        return {};
      case Kind::kRunAgent:
        session_->run_agent(std::string(request.bytes));
        return {};
      default:
        throw Error("the Notes library's process got an unknown request");
    }
  }

  void start(std::string_view bytes) {
    const std::string folder = take_text(bytes);
    const std::string ini_file = take_text(bytes);
    const std::string id_file = take_text(bytes);
    const std::string password = take_text(bytes);
    const std::string server = take_text(bytes);
    Session& session = session_.emplace(folder, ini_file);
    if (!id_file.empty()) session.log_in(id_file, password);
    session.choose(server, take_text(bytes));
  }

  // Each note is flushed, so that the parent knows which one a crash or a hang belongs to.
  void read(const OpenDatabase& db, std::string_view bytes) {
    for (std::size_t at = 1; at < bytes.size(); at += sizeof(Match)) {
      send_note(db, notes::load<Match>(bytes, at), bytes[0] != 0, channel_);
      channel_.flush();
    }
  }

  void look_up(const OpenDatabase& db, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(StoredUnid)) {
      const Header header = header_of(db, notes::load<StoredUnid>(bytes, at));
      if (!header.is_absent() && !header.is_hidden())
        db.library.check(header.status, "look up a missing document");
      const bool absent = header.is_absent() || header.match.state == Match::State::kStub;
      channel_.send(absent ? Kind::kAbsent : Kind::kPresent);
    }
  }

  Channel channel_{kHostDescriptor, wait_for};
  std::optional<Session> session_;
};

}  // namespace
}  // namespace capi

int host_notes_library() {
  // Programs that the library starts must not keep the socket open, and a core file would hold the password.
  if (fcntl(capi::kHostDescriptor, F_SETFD, FD_CLOEXEC) != 0) return 2;
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  capi::die_with_parent();
  try {
    capi::Host().serve();
  } catch (const capi::HungUp&) {
    return 0;
  }
}

}  // namespace notestream::cdc
