#pragma once

#include "stream/group.h"
#include "stream/kafka/settings.h"

namespace notestream::stream::kafka {

std::unique_ptr<Group> open_group(const Settings& settings, const std::string& target_id, Sharing sharing,
                                  const Task& task);

}  // namespace notestream::stream::kafka
