#pragma once

#include "base/error.h"

namespace notestream::sinks {

// The database works, but another writer was in the way: a deadlock, a lock that stayed taken, or a sink that
// had applied the same events. Unlike an outage, it is worth another try at once.
class Contention : public TransientError {
 public:
  using TransientError::TransientError;
};

}  // namespace notestream::sinks
