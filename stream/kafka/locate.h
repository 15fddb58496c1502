#pragma once

#include "stream/kafka/settings.h"
#include "stream/position.h"

namespace notestream::stream::kafka {

Bookmark locate(const Settings& settings, const Position& position, const Task& task);

}  // namespace notestream::stream::kafka
