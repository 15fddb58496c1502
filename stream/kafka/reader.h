#pragma once

#include <functional>
#include <set>

#include "stream/kafka/settings.h"

namespace notestream::stream::kafka {

// What one member of a group reads. The other partitions stay in its bookmark as they were given.
struct Share {
  std::set<std::int32_t> partitions;
  // While true, the reader fetches nothing and does not wait.
  std::function<bool()> must_pause;
};

// Without a share, it reads every partition.
std::unique_ptr<Reader> open_reader(const Settings& settings, const Bookmark& from, const Task& task,
                                    std::optional<Share> share = {});

}  // namespace notestream::stream::kafka
