#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/tally.h"
#include "base/task.h"
#include "proto/event.h"
#include "proto/unid.h"
#include "sinks/contention.h"
#include "sinks/mapping.h"
#include "stream/event_reader.h"

namespace notestream::sinks {

enum class OnDelete : std::uint8_t { kNull, kDelete, kKeep };

struct SinkOptions {
  std::string source;
  std::string url;
  OnDelete on_delete = OnDelete::kNull;
  // Null to go on with the one that the target records. Hundreds of sources can share one.
  std::shared_ptr<const Mapping> mapping;
  // Whether the run applies the whole log again, so that the mapping may take back in what was left out.
  bool replays_all = false;
  // False to stop where a table or column is lacking, in place of creating or widening it.
  bool change_tables = true;
  // How many sinks, this one included, load at the same time and share the memory for batches.
  std::size_t sharers = 1;
};

// In Applied::tally: the records that went to _notestream_dead_letters.
inline constexpr std::string_view kDeadLetters = "dead_letters";

// Counts only what was committed.
struct Applied {
  std::uint64_t events = 0;
  std::uint64_t upserts = 0;
  std::uint64_t deletions = 0;
  Tally tally;

  Applied& operator+=(const Applied& other) {
    events += other.events;
    upserts += other.upserts;
    deletions += other.deletions;
    tally.add(other.tally);
    return *this;
  }
};

// Throws UsageError unless `url` names a kind of target that exists. Connects to nothing.
void check_target_url(const std::string& url);
// The URL without its secrets, for messages.
std::string describe_target(const std::string& url);

// Keeps one source's tables in one SQL database equal to its events. For one thread. An outage throws
// TransientError, and a deadlock Contention. After any error the sink is spent: make a new one, which resumes
// from bookmark().
class Sink {
 public:
  // Connects. Throws Error for tables of a newer format or of another source.
  explicit Sink(const SinkOptions& options);
  ~Sink();

  // The same through every URL of these tables, and for no others.
  std::string target_id() const;

  // Where the committed rows end in the log; empty for a new target.
  stream::Bookmark bookmark() const;

  // Applies batches until the reader has no more or the task is stopped. Each batch's rows and bookmark are
  // one transaction. Throws Error for an event with another replica ID than the tables record.
  // `committed` is called on this thread, with each new bookmark.
  using OnCommit = std::function<void(const stream::Bookmark&)>;
  // `may_go_on` is asked each time that a batch is full, and with false that batch is the last.
  void drain(stream::EventReader& reader, Task& task, Applied& applied, const OnCommit& committed = {},
             const std::function<bool()>& may_go_on = {});

  // The rows of _notestream_dead_letters.
  std::uint64_t dead_letters();

  // For starting over with another log: what the tables hold now, and where to go on.
  std::string replica_id() const;
  std::uint64_t highest_version();
  void for_each_live_row(const std::function<void(const Unid&, const Place&)>& visit);
  void restart_at(const stream::Bookmark& bookmark, const std::string& replica_id);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace notestream::sinks
