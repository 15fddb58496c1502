#pragma once

#include "stream/kafka/settings.h"

namespace notestream::stream::kafka {

// Reads every partition, and belongs to no consumer group.
std::unique_ptr<Reader> open_reader(const Settings& settings, const Bookmark& from, const Task& task);

}  // namespace notestream::stream::kafka
