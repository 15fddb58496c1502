#pragma once

#include "stream/log.h"

namespace notestream::stream {

// The readers that feed one target. The target's bookmark decides where they read, and the group only shows a
// copy of it to the log's own tools. For one thread. After an error the group is spent: get a new one.
class Group {
 public:
  virtual ~Group() = default;
  // Reads this process's share of the log, and must not outlive the group. Its next() gives nothing while
  // rebalance() is due.
  virtual std::unique_ptr<Reader> reader(const Bookmark& from) = 0;
  // Whether the last reader's share has several partitions. If so, half() reads every other one of them, and
  // the two halves can be read on two threads.
  virtual bool can_halve() const { return false; }
  virtual std::unique_ptr<Reader> half(const Bookmark& /*from*/, bool /*second*/) { return nullptr; }
  // Call it often, and only when all that was read is stored or dropped. True when the share has changed: the
  // reader must then be replaced.
  virtual bool rebalance() = 0;
  // Does not wait, and a failure is not an error.
  virtual void mirror(const Bookmark& stored) = 0;
};

}  // namespace notestream::stream
