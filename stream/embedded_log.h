#pragma once

#include "stream/log.h"

namespace notestream::stream {

std::unique_ptr<Log> open_embedded_log(const LogOptions& options);

}  // namespace notestream::stream
