#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "stream/log.h"

namespace notestream::stream {

// The events with versions from `first` on, spread over `documents` UNIDs, each padded by `padding` bytes.
inline EventBatch make_events(std::uint64_t first, std::uint64_t count, std::uint64_t documents = 1000,
                              std::size_t padding = 0) {
  EventBatch batch;
  Event event;
  event.set_format(kEventFormat);
  event.set_operation(v1::UPDATE);
  std::string& raw = *event.mutable_document()->add_items()->mutable_raw();
  raw.resize(padding);
  for (std::uint64_t version = first; version < first + count; ++version) {
    // Noise, so that compression does not undo the padding.
    std::uint64_t noise = version;
    for (char& byte : raw) {
      noise = (noise * 6364136223846793005U) + 1;
      byte = static_cast<char>(noise >> 56U);
    }
    event.set_version(version);
    event.mutable_document()->set_unid(fmt::format("{:032X}", (version % documents) * 0x9E3779B97F4A7C15U));
    batch.add(event);
  }
  return batch;
}

inline Bookmark write(Log& log, const EventBatch& events) {
  const Task task;
  const auto writer = log.writer(task);
  writer->append(events);
  return writer->flush();
}

using Versions = std::vector<std::uint64_t>;

inline Event event_of(const Record& record) {
  Event event;
  if (!parse_event(record.value, event)) throw Error("a record is not an event");
  return event;
}

inline Versions drain(Reader& reader) {
  Versions versions;
  while (const auto record = reader.next()) versions.push_back(event_of(*record).version());
  return versions;
}

inline Versions sorted(Versions versions) {
  std::ranges::sort(versions);
  return versions;
}

inline Versions range(std::uint64_t first, std::uint64_t count) {
  Versions versions(count);
  for (auto& version : versions) version = first++;
  return versions;
}

}  // namespace notestream::stream
