#pragma once

#include "stream/kafka/client.h"

// Questions to the brokers about the source's topic. Each waits out passing failures for the client's
// timeout.
namespace notestream::stream::kafka {

struct Topic {
  std::string id;
  std::int32_t partitions = 0;
};

enum class Edge : std::uint8_t { kStart, kEnd };

std::optional<Topic> find_topic(Client& client, const Task& task);
Topic find_or_create_topic(Client& client, const Task& task);
// Throws TransientError when there is no topic, and LogMismatch unless `id` is empty or the topic's.
Topic require_topic(Client& client, const std::string& id, const Task& task);
// For each partition, its first offset or the one after its last.
std::vector<std::int64_t> list_offsets(Client& client, const Topic& topic, Edge edge, const Task& task);
// For each partition, the offset of its first record from that time since 1970 on, or -1 without one.
std::vector<std::int64_t> list_offsets_since(Client& client, const Topic& topic,
                                             std::chrono::milliseconds time, const Task& task);

Bookmark bookmark_at(const Topic& topic, const std::vector<std::int64_t>& offsets);

}  // namespace notestream::stream::kafka
