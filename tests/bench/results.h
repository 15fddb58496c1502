#pragma once

#include <string>

namespace notestream::bench {

// Names the benchmark of the samples that follow.
void begin_results(const std::string& benchmark);
void print_results(bool json);

}  // namespace notestream::bench
