#include "tests/support/domino/notes_front.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <system_error>
#include <thread>

#include "tests/support/domino/notes_database.h"
#include "tests/support/environment.h"

namespace notestream::testing {

using libnotes::Action;
using libnotes::Message;
using libnotes::Op;

class NotesFront::Server {
 public:
  Server(Domino& domino, const NotesOptions& chosen)
      : options(chosen), password(domino.password), database(domino, chosen), domino_(&domino) {
    write_file(folder / "agent.id", "not a real ID");
    const sockaddr_un address = libnotes::socket_address((folder / "socket").native());
    if (bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_, SOMAXCONN) != 0) {
      throw std::system_error(errno, std::generic_category(), "the Notes front cannot listen");
    }
    acceptor_ = std::thread([this] { accept_all(); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  ~Server() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    close(listener_);
  }

  const TempFolder folder;
  const NotesOptions options;
  const std::string password;

  // Guards the rest. It is taken after the Domino's, so that a test may hold that one while it calls.
  std::recursive_mutex mutex;
  libnotes::NotesDatabase database;
  std::vector<NotesFault> faults;
  std::map<std::string, std::uint64_t> calls;
  std::uint64_t leaked_handles = 0;
  std::uint64_t most_open_handles = 0;
  std::vector<std::string> misuses;

 private:
  struct Connection {
    explicit Connection(Server& server, int accepted)
        : socket(accepted), thread([this, &server] {
            for (Message request; request.receive(socket) && server.answer(request).send(socket);) {
            }
            ended = true;
          }) {}
    ~Connection() {
      shutdown(socket, SHUT_RDWR);
      thread.join();
      close(socket);
    }

    int socket;
    std::atomic<bool> ended = false;
    std::thread thread;
  };

  void accept_all() {
    std::list<Connection> connections;
    while (true) {
      const int accepted = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      if (accepted < 0 && errno == EINTR) continue;
      if (accepted < 0) return;
      connections.remove_if([](const Connection& connection) { return connection.ended.load(); });
      connections.emplace_back(*this, accepted);
    }
  }

  std::optional<NotesFault> take_fault(const std::string& function, const std::optional<Unid>& note) {
    const auto found = std::ranges::find_if(faults, [&](const NotesFault& fault) {
      return (fault.function.empty() || fault.function == function) && (!fault.note || fault.note == note);
    });
    if (found == faults.end()) return std::nullopt;
    NotesFault fault = *found;
    if (--found->times <= 0) faults.erase(found);
    return fault;
  }

  Message answer(Message& request) {
    const std::scoped_lock model_lock(domino_->mutex);
    const std::scoped_lock lock(mutex);
    const auto op = request.get<Op>();
    const std::string function = request.text();
    const std::optional<Unid> note = database.unid_of(request.get<libnotes::Subject>());
    const auto open_handles = request.get<std::uint64_t>();
    most_open_handles = std::max(most_open_handles, open_handles);
    if (op == Op::kTerm) leaked_handles += open_handles;

    // A function that asks twice meets faults, and is counted, once.
    const auto search = op == Op::kSearch ? Message(request).get<libnotes::Search>() : libnotes::Search();
    const bool is_aside = search.catching_up || search.page != 0 || op == Op::kMisuse ||
                          (op == Op::kUnlockId && function == "NSFDbOpen");
    if (op == Op::kMisuse) misuses.push_back(function + ": " + request.text());
    if (!is_aside) ++calls[function];
    const std::optional<NotesFault> fault = is_aside ? std::nullopt : take_fault(function, note);

    Message results;
    const libnotes::Status status = fault ? fault->status : database.answer(op, note, request, results);
    std::string faulty = "|";
    for (const NotesFault& other : faults) faulty += other.function + '|';
    Message reply;
    reply.put(fault ? action_of(fault->kind) : Action::kReturn).put(status).put(faulty).append(results);
    return reply;
  }

  static Action action_of(NotesFault::Kind kind) {
    if (kind == NotesFault::Kind::kAbort) return Action::kAbort;
    if (kind == NotesFault::Kind::kHang) return Action::kHang;
    return kind == NotesFault::Kind::kPrompt ? Action::kPrompt : Action::kReturn;
  }

  Domino* domino_;
  int listener_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::thread acceptor_;
};

NotesFront::NotesFront(Domino& domino, const NotesOptions& options)
    : server_(std::make_unique<Server>(domino, options)) {}
NotesFront::~NotesFront() = default;

std::vector<std::string> NotesFront::arguments() const {
  return {url(), "--notes-dir", program_folder(), "--id-file", id_file()};
}

std::vector<std::string> NotesFront::environment() const {
  return {std::string(libnotes::kSocketVariable) + "=" + socket().native(),
          "NOTESTREAM_PASSWORD=" + server_->password};
}

std::string NotesFront::url() const {
  return "notes://" + server_->options.server + "/" + server_->options.path;
}

std::filesystem::path NotesFront::program_folder() const {
  return build_folder() / "tests" / "libnotes" / (server_->options.has_search_ext ? "current" : "old");
}

std::filesystem::path NotesFront::id_file() const { return server_->folder / "agent.id"; }
std::filesystem::path NotesFront::socket() const { return server_->folder / "socket"; }

void NotesFront::inject(NotesFault fault) {
  const std::scoped_lock lock(server_->mutex);
  server_->faults.push_back(std::move(fault));
}

void NotesFront::clear_faults() {
  const std::scoped_lock lock(server_->mutex);
  server_->faults.clear();
}

void NotesFront::before_open(std::function<void(const Unid&)> hook) {
  const std::scoped_lock lock(server_->mutex);
  server_->database.before_open = std::move(hook);
}

std::uint64_t NotesFront::calls(const std::string& function) const {
  const std::scoped_lock lock(server_->mutex);
  return server_->calls[function];
}

std::uint64_t NotesFront::leaked_handles() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->leaked_handles;
}

std::uint64_t NotesFront::most_open_handles() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->most_open_handles;
}

std::vector<std::string> NotesFront::misuses() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->misuses;
}

}  // namespace notestream::testing
