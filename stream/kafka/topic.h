#pragma once

#include "stream/kafka/client.h"

// Questions to the brokers about the source's topic. Each waits out passing failures for the client's
// timeout.
namespace notestream::stream::kafka {

struct Topic {
  struct Rights {
    bool read = false;
    bool write = false;
  };
  std::string id;
  std::int32_t partitions = 0;
  std::optional<Rights> rights = {};  // This user's, where they were asked for and the brokers tell them.
};

struct Cleanup {
  std::string policy;  // Empty when the user may not read it, or the answer is slow.
  bool drops_records = false;
};

inline constexpr std::string_view kExpiryAdvice =
    "Kafka will drop documents that do not change, and a new target will lack them: ask for "
    "cleanup.policy=compact";

enum class Edge : std::uint8_t { kStart, kEnd };

std::optional<Topic> find_topic(Client& client, const Task& task);
std::optional<Topic> find_topic_with_rights(Client& client, const Task& task);
Cleanup read_cleanup(Client& client, const Task& task);
// Throws as creating the topic would, and creates nothing.
void rehearse_creation(Client& client, const Task& task);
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
