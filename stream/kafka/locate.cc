#include "stream/kafka/locate.h"

#include "stream/kafka/topic.h"

namespace notestream::stream::kafka {

Bookmark locate(const Settings& settings, const Position& position, const Task& task) {
  Client client(settings, Role::kConsumer);
  const Topic topic = require_topic(client, "", task);
  // Asked first, so that a record that arrives meanwhile is not passed over.
  const auto ends = list_offsets(client, topic, Edge::kEnd, task);
  if (const auto* time = std::get_if<Position::Time>(&position.place)) {
    auto offsets = list_offsets_since(client, topic, time->time_since_epoch(), task);
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      if (offsets[i] < 0) offsets[i] = ends.at(i);
    }
    return bookmark_at(topic, offsets);
  }
  return bookmark_at(topic, offsets_at(position, list_offsets(client, topic, Edge::kStart, task), ends));
}

}  // namespace notestream::stream::kafka
