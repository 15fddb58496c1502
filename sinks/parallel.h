#pragma once

#include <string>

namespace notestream::sinks {

// Whether this kind of target lets sinks of different partitions write at the same time.
bool writes_in_parallel(const std::string& url);

}  // namespace notestream::sinks
