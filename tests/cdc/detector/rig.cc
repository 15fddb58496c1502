#include "tests/cdc/detector/rig.h"

#include "stream/event_reader.h"

namespace notestream::testing {
namespace {

using Fault = std::function<void(Rig::Step)>;

class FaultyWriter : public stream::Writer {
 public:
  FaultyWriter(std::unique_ptr<stream::Writer> real, const Fault& fault)
      : real_(std::move(real)), fault_(fault) {}

  void append(const stream::EventBatch& events) override {
    if (fault_) fault_(Rig::Step::kBeforeAppend);
    real_->append(events);
    real_->flush();
    appended_ = true;
  }

  stream::Bookmark flush() override {
    if (std::exchange(appended_, false) && fault_) fault_(Rig::Step::kBeforeAcknowledgement);
    return real_->flush();
  }

 private:
  std::unique_ptr<stream::Writer> real_;
  const Fault& fault_;
  bool appended_ = false;
};

class FaultyLog : public stream::Log {
 public:
  FaultyLog(std::unique_ptr<stream::Log> real, const Fault& fault) : real_(std::move(real)), fault_(fault) {}

  std::unique_ptr<stream::Writer> writer(const Task& task) override {
    return std::make_unique<FaultyWriter>(real_->writer(task), fault_);
  }
  std::unique_ptr<stream::Reader> reader(const stream::Bookmark& from, const Task& task) override {
    return real_->reader(from, task);
  }
  stream::Bookmark locate(const stream::Position& position, const Task& task) override {
    return real_->locate(position, task);
  }

 private:
  std::unique_ptr<stream::Log> real_;
  const Fault& fault_;
};

}  // namespace

Rig::Rig(std::uint64_t documents) {
  for (std::uint64_t number = 0; number < documents; ++number) model.save(samples.make(number));
}

Rig::~Rig() = default;

stream::Log& Rig::log() {
  if (!log_) {
    log_ =
        std::make_unique<FaultyLog>(stream::open_log({.source = "crm", .folder = folder / "log"}), log_fault);
  }
  return *log_;
}

state::Ledger& Rig::ledger() {
  return ledger_ ? *ledger_ : ledger_.emplace(state::Ledger::open(folder / "ledger"));
}

cdc::Detector& Rig::detector() {
  return detector_ ? *detector_
                   : detector_.emplace(options, source, filter_.emplace(filter), ledger(), log(), task_);
}

void Rig::restart() {
  detector_.reset();
  ledger_.reset();
  log_.reset();
}

std::vector<Event> Rig::run() {
  outcome = {};
  detector().run(outcome);
  std::vector<Event> added = events();
  std::erase_if(added, [this](const Event& event) { return event.version() <= reported_version_; });
  if (!added.empty()) reported_version_ = added.back().version();
  return added;
}

std::vector<Event> Rig::events() {
  std::vector<Event> events;
  const auto reader = log().reader({}, task_);
  stream::EventReader decoded(*reader);
  Event event;
  while (const auto entry = decoded.next(event)) {
    if (entry->kind == stream::EventReader::Entry::Kind::kUndecodable) throw Error("{}", entry->problem);
    if (entry->kind == stream::EventReader::Entry::Kind::kChange) events.push_back(event);
  }
  return events;
}

std::map<std::string, std::string> Rig::consumed() {
  std::map<std::string, Event> newest;
  for (Event& event : events()) {
    Event& known = newest[event.document().unid()];
    if (event.version() >= known.version()) known = std::move(event);
  }
  std::map<std::string, std::string> live;
  for (const auto& [unid, event] : newest) {
    if (event.operation() != v1::DELETE) live[unid] = event.document().SerializeAsString();
  }
  return live;
}

std::map<std::string, std::string> Rig::expected() const {
  std::map<std::string, std::string> live;
  for (const auto& [unid, stored] : model.notes) {
    if (stored.note.state == cdc::Note::State::kLive) live[unid.text()] = stored.document.SerializeAsString();
  }
  return live;
}

}  // namespace notestream::testing
