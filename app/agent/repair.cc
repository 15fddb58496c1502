#include "app/agent/repair.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <unistd.h>

#include "app/agent/applier.h"
#include "app/agent/status/lone_tracker.h"
#include "base/log.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

// A request is a file in the source's state folder, which the detector removes once it has tried it. It holds
// delimited Events, each with a UNID, a place and the target's highest version. The 1 is the format's
// version.
constexpr const char* kRequestEnding = ".repair1";

cdc::TargetContents contents_of(const std::vector<Repair>& repairs, std::uint64_t highest_version) {
  return {.highest_version = highest_version, .for_each_live_row = [&repairs](const auto& visit) {
            for (const auto& [unid, place] : repairs) visit(unid, place);
          }};
}

// Removes a request when it goes out of scope.
class Request {
 public:
  explicit Request(fs::path path) : path_(std::move(path)) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    std::error_code ignored;
    fs::remove(path_, ignored);
  }

  bool exists() const { return fs::exists(path_); }

  void write(const std::vector<Repair>& repairs, std::uint64_t highest_version) const {
    const Request draft(path_.string() + ".new");
    const File file = File::create_new(draft.path_);
    protobuf::io::FileOutputStream out(file.descriptor());
    Event event;
    event.set_version(highest_version);
    for (const auto& [unid, place] : repairs) {
      event.mutable_document()->set_unid(unid.text());
      *event.mutable_document()->mutable_place() = place;
      protobuf::util::SerializeDelimitedToZeroCopyStream(event, &out);
    }
    if (!out.Flush()) throw Error("cannot write {}: check the space on its disk", draft.path_.string());
    fs::rename(draft.path_, path_);
  }

  void serve(Capture& capture) const {
    const File file = File::open_to_read(path_);
    protobuf::io::FileInputStream in(file.descriptor());
    std::vector<Repair> repairs;
    std::uint64_t highest_version = 0;
    for (Event event; protobuf::util::ParseDelimitedFromZeroCopyStream(&event, &in, nullptr); event.Clear()) {
      highest_version = event.version();
      if (const auto unid = Unid::parse(event.document().unid()))
        repairs.push_back({.unid = *unid, .place = event.document().place()});
    }
    capture.repair(contents_of(repairs, highest_version));
  }

 private:
  fs::path path_;
};

// By the lock of state::Claim.
bool detector_runs(const state::Folder& folder) {
  const fs::path lock = folder.path() / "lock";
  return fs::exists(lock) && !File::open_or_create(lock).try_lock();
}

// False when no detector runs, or it ended without doing it.
bool hand_over(const Settings& settings, const std::vector<Repair>& repairs, std::uint64_t highest_version,
               const Task& task) {
  constexpr std::chrono::milliseconds kPause(50);
  const state::Folder folder = settings.folder();
  if (!detector_runs(folder)) return false;
  const Request request(folder.path() / (std::to_string(::getpid()) + kRequestEnding));
  request.write(repairs, highest_version);
  log::info("{}: waiting for the running detector to repair at its next poll", settings.name);
  while (request.exists() && detector_runs(folder)) {
    task.sleep(kPause);
    task.throw_if_stopped();
  }
  return !request.exists();
}

}  // namespace

void repair(const Settings& settings, const std::vector<Repair>& repairs, Activity& activity) {
  const auto log = stream::open_log(settings.log);
  const std::uint64_t highest_version = sinks::Sink(settings.sink).highest_version();
  LoneTracker status(job_of(settings), kDetector | kSink);
  if (!hand_over(settings, repairs, highest_version, activity.reading)) {
    Capture(settings, *log, activity, &status.tracker()).repair(contents_of(repairs, highest_version));
  }
  // A running sink may be applying the same events. Each still takes effect once.
  Applier(settings, *log, activity, {.tracker = &status.tracker()}).drain();
}

void serve_repairs(const Settings& settings, Capture& capture) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(settings.folder().path(), ignored)) {
    if (path.extension() == kRequestEnding) Request(path).serve(capture);
  }
}

}  // namespace notestream::app
