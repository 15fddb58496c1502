#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/task.h"
#include "proto/event.h"

// The log of one source's events, on Kafka or embedded. An unreachable log throws TransientError.
namespace notestream::stream {

enum class Partition : std::int32_t {};
enum class Offset : std::int64_t {};

// A place in one particular log. The empty bookmark is the beginning of any log.
struct Bookmark {
  struct Next {
    Offset offset{};
    // Lets a log that can be restored from a backup tell whether it still has the history before `offset`.
    std::string history;
    bool operator==(const Next&) const = default;
  };
  std::string log_id;  // Differs for a topic or folder that was created anew.
  std::map<Partition, Next> partitions;
  bool operator==(const Bookmark&) const = default;
};

struct Position;

// The log cannot continue from a bookmark: it is another log, or it has lost records.
class LogMismatch : public Error {
 public:
  using Error::Error;
};

// The log took every record but those of some documents, which were too large for it.
class RecordsRefused : public Error {
 public:
  RecordsRefused(const std::string& message, std::vector<std::string> documents)
      : Error("{}", message), unids(std::move(documents)) {}
  std::vector<std::string> unids;
};

// Events in their wire form, which is how they wait between being found and being sent.
class EventBatch {
 public:
  struct Entry {
    std::string_view key;    // Compaction keeps the last record of each.
    std::string_view bytes;  // Empty for a tombstone.
    bool tombstone = false;
    std::string_view unid;  // The start of the key, which decides the partition.
    v1::Operation operation{};
    Place::Kind kind{};
    std::string_view form;
  };

  // As one record, whatever its size: see stream/pieces.h.
  void add(const Event& event);
  // The same for an event that lacks its document, which is already encoded as `bytes`.
  void add(const Event& event, const Document& document, std::string_view bytes);
  // Clears the key that `event` would have.
  void add_tombstone(const Event& event);
  void clear();
  Entry operator[](std::size_t index) const;
  std::size_t size() const { return ends_.size(); }
  std::size_t bytes() const { return buffer_.size(); }

 private:
  void add_key(const Event& event, const Document& document);
  void add_value(const Event& event, const Document& document);

  std::string buffer_;
  struct Ends {
    std::size_t key;
    std::size_t form;
    std::size_t bytes;
    v1::Operation operation;
    Place::Kind kind;
    bool tombstone;
  };
  std::vector<Ends> ends_;
};

// For one thread. After an error the writer is spent: get a new one.
class Writer {
 public:
  virtual ~Writer() = default;
  // May return before the events are stored. Those of one document stay in order.
  virtual void append(const EventBatch& events) = 0;
  // Returns when everything appended is durable, with the end of the log as this writer knows it. With
  // nothing appended since the last call, that is the log's present end. RecordsRefused does not spend
  // the writer.
  virtual Bookmark flush() = 0;
  // Both in one, which can spare copying the events. Afterwards `events` is only fit to be cleared.
  virtual Bookmark deliver(EventBatch& events) {
    append(events);
    return flush();
  }
};

struct Record {
  Partition partition{};
  Offset offset{};
  std::string_view value;  // For an EventReader. Valid until the reader's next call.
  std::string_view key{};  // Likewise. Empty where the log keeps none.
};

// For one thread. After an error the reader is spent: get a new one.
class Reader {
 public:
  virtual ~Reader() = default;
  // The next record, or nothing once every record is read that the log held when the reader was opened or
  // wait() last returned. Throws LogMismatch when records were removed before they were read.
  virtual std::optional<Record> next() = 0;
  // Takes in the records that were added since. Without any, waits for one, for `longest` at most.
  virtual void wait(std::chrono::milliseconds longest) = 0;
  // Just after the last record that next() gave.
  virtual Bookmark bookmark() const = 0;
  // About how many records next() still has.
  virtual std::uint64_t pending() const = 0;
};

class Group;
enum class Sharing : std::uint8_t { kAlone, kInGroup };

// Thread-safe. It must outlive its readers and writers, as must their tasks, whose stop ends any wait:
// Reader::wait() returns, and other calls throw Stopped.
class Log {
 public:
  virtual ~Log() = default;
  // Creates the log on first use.
  virtual std::unique_ptr<Writer> writer(const Task& task) = 0;
  // Throws LogMismatch unless this log continues `from`, and TransientError when it does not exist yet.
  virtual std::unique_ptr<Reader> reader(const Bookmark& from, const Task& task) = 0;
  // Names every partition. Throws Error for a position that the log lacks, and TransientError as above.
  virtual Bookmark locate(const Position& position, const Task& task) = 0;
  // Throws TransientError when the log does not exist yet.
  virtual void require(const Task& task) { reader({}, task); }
  // For the readers that feed the target with this ID. A log without groups gives each reader everything.
  virtual std::unique_ptr<Group> group(const std::string& target_id, Sharing sharing, const Task& task);
};

struct LogOptions {
  std::string source;
  std::filesystem::path folder;  // Of the embedded log.
  std::string brokers;           // Empty for the embedded log.
  std::map<std::string, std::string> kafka_properties;
  std::string schema_registry;  // A URL, which may hold a login. Empty for values with no framing.
  std::filesystem::path schema_registry_ca;
  std::int32_t partitions = 6;  // Of a topic that has to be created.
  // How long a superseded record is kept at least: in the embedded log, and in a topic that has to be
  // created.
  std::chrono::milliseconds compact_after = std::chrono::days(7);
  // How long Kafka may make no progress before a call fails.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

// Connects to nothing and creates nothing yet. Throws UsageError for a wrong property.
std::unique_ptr<Log> open_log(const LogOptions& options);

}  // namespace notestream::stream
