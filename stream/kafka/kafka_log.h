#pragma once

#include "stream/log.h"

namespace notestream::stream::kafka {

std::unique_ptr<Log> open_log(const LogOptions& options);

}  // namespace notestream::stream::kafka
