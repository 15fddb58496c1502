#pragma once

#include <deque>
#include <future>
#include <string>
#include <vector>

#include "stream/log.h"

namespace notestream::app {

// Prints events as JSON lines on standard output, in order. Protobuf's JSON printer is slower than any log,
// so batches go through it on several threads.
class EventPrinter {
 public:
  // To be filled before add().
  Event& next_event();
  // These two give false when whoever reads the output has had enough, as `head` does.
  bool add(const stream::Record& record);
  bool flush();

 private:
  struct Batch {
    std::vector<Event> events;            // The first of them belong to `records`.
    std::vector<stream::Record> records;  // Only their places are valid.
    std::size_t bytes = 0;
    std::vector<std::string> lines;
  };
  static Batch render(Batch batch);
  static bool write(const Batch& batch);
  // Only while `filling_` is empty.
  bool write_oldest();

  Batch filling_;
  std::deque<std::future<Batch>> rendering_;
};

void warn_left_out(const stream::Record& record, std::string_view reason);

}  // namespace notestream::app
