#include "tests/app/simulation/faults.h"

#include <deque>

namespace notestream::testing {
namespace {

using OnSend = std::function<void(const Event&)>;

class FaultyWriter final : public stream::Writer {
 public:
  FaultyWriter(std::unique_ptr<stream::Writer> real, Faults& faults, OnSend on_send)
      : real_(std::move(real)), faults_(faults), on_send_(std::move(on_send)) {}

  void append(const stream::EventBatch& events) override {
    faults_.step();
    for (std::size_t i = 0; i < events.size(); ++i) {
      Event& event = unstored_.emplace_back();
      if (!event.ParseFromString(std::string(events[i].bytes))) throw Error("a record is no event");
      on_send_(event);
    }
    store(faults_.dice.below(unstored_.size() + 1));
  }

  stream::Bookmark flush() override {
    faults_.step();
    store(unstored_.size());
    return real_->flush();
  }

 private:
  void store(std::size_t count) {
    for (; count > 0; --count) {
      stream::EventBatch one;
      one.add(unstored_.front());
      unstored_.pop_front();
      real_->append(one);
      real_->flush();
      faults_.step();
    }
  }

  std::unique_ptr<stream::Writer> real_;
  Faults& faults_;
  OnSend on_send_;
  std::deque<Event> unstored_;
};

// Asks `go_on` before each record.
class GatedReader final : public stream::Reader {
 public:
  GatedReader(std::unique_ptr<stream::Reader> real, std::function<bool()> go_on)
      : real_(std::move(real)), go_on_(std::move(go_on)) {}

  std::optional<stream::Record> next() override { return go_on_() ? real_->next() : std::nullopt; }
  void wait(std::chrono::milliseconds longest) override { real_->wait(longest); }
  stream::Bookmark bookmark() const override { return real_->bookmark(); }
  std::uint64_t pending() const override { return real_->pending(); }

 private:
  std::unique_ptr<stream::Reader> real_;
  std::function<bool()> go_on_;
};

class FaultyLog final : public stream::Log {
 public:
  FaultyLog(std::unique_ptr<stream::Log> real, Faults& faults, OnSend on_send)
      : real_(std::move(real)), faults_(faults), on_send_(std::move(on_send)) {}

  std::unique_ptr<stream::Writer> writer(const Task& task) override {
    faults_.step();
    return std::make_unique<FaultyWriter>(real_->writer(task), faults_, on_send_);
  }
  std::unique_ptr<stream::Reader> reader(const stream::Bookmark& from, const Task& task) override {
    return std::make_unique<GatedReader>(real_->reader(from, task), [this] {
      faults_.step();
      return true;
    });
  }
  stream::Bookmark locate(const stream::Position& position, const Task& task) override {
    return real_->locate(position, task);
  }

 private:
  std::unique_ptr<stream::Log> real_;
  Faults& faults_;
  OnSend on_send_;
};

}  // namespace

void Faults::step() {
  if (!killed) {
    if (odds == 0 || !dice.one_in(odds)) return;
    killed = dice.one_in(3);
  }
  throw TransientError("{}", kInjected);
}

std::unique_ptr<stream::Log> with_faults(std::unique_ptr<stream::Log> real, Faults& faults, OnSend on_send) {
  return std::make_unique<FaultyLog>(std::move(real), faults, std::move(on_send));
}

std::unique_ptr<stream::Reader> cut_short(std::unique_ptr<stream::Reader> real, std::uint64_t records) {
  return std::make_unique<GatedReader>(std::move(real), [records]() mutable {
    if (records == 0) return false;
    --records;
    return true;
  });
}

}  // namespace notestream::testing
