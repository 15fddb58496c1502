#include "sinks/sink.h"

#include <algorithm>
#include <array>
#include <future>
#include <optional>

#include "base/log.h"
#include "sinks/batch.h"
#include "sinks/batch_writer.h"
#include "sinks/catalog.h"
#include "sinks/database.h"
#include "sinks/live_rows.h"
#include "sinks/progress.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

// The database is idle while the first batch is decoded, so batches start small and double. Large ones pay
// off because keys are random: each commit rewrites most pages of the index.
constexpr std::size_t kFirstBatchBytes = std::size_t{1} << 20U;
constexpr std::size_t kBatchBytes = std::size_t{15} << 20U;

std::vector<std::int32_t> moved_partitions(const stream::Bookmark& from, const stream::Bookmark& to) {
  std::vector<std::int32_t> moved;
  for (const auto& [partition, next] : to.partitions) {
    const auto before = from.partitions.find(partition);
    if (before == from.partitions.end() || before->second != next)
      moved.push_back(static_cast<std::int32_t>(partition));
  }
  return moved;
}

}  // namespace

class Sink::Impl {
 public:
  explicit Impl(const SinkOptions& options)
      : options_(options),
        database_(open_database(options.url, options.source)),
        catalog_(*database_, options.change_tables),
        batches_{Batch(database_->limits(), options.on_delete),
                 Batch(database_->limits(), options.on_delete)} {
    transact([this] {
      if (!has_progress(*database_)) {
        catalog_.require_right("the target has no tables for this source");
        create_target(*database_, catalog_, options_.source);
      }
      progress_ = refresh();
      if (options_.mapping) {
        catalog_.take(*options_.mapping, options_.replays_all || progress_.bookmark.partitions.empty());
      }
      if (catalog_.take_changed()) {
        raise_catalog_version(*database_);
        loaded_catalog_ = ++progress_.catalog_version;
      }
      rules_ = catalog_.rules();
      for (Batch& batch : batches_) batch.follow(rules_);
      target_id_ = read_target_id(*database_);
    });
  }

  const std::string& target_id() const { return target_id_; }
  const Progress& progress() const { return progress_; }

  // This thread decodes one batch while another writes the one before.
  void drain(stream::EventReader& reader, Task& task, Applied& applied, const OnCommit& committed,
             const std::function<bool()>& may_go_on) {
    std::future<Applied> writing;
    std::uint64_t read = 0;
    const auto finish_writing = [&] {
      if (!writing.valid()) return;
      const Applied counts = writing.get();
      applied += counts;
      if (const std::uint64_t letters = counts.tally[kDeadLetters]; letters > 0) {
        log::warn("records that cannot be decoded went to _notestream_dead_letters: {}", letters);
      }
      if (committed) committed(progress_.bookmark);
    };
    try {
      const std::size_t own_share = std::max(kBatchBytes / options_.sharers, kFirstBatchBytes);
      std::size_t max_bytes = kFirstBatchBytes;
      for (std::size_t turn = 0; !task.stop_requested(); ++turn) {
        Batch& batch = batches_[turn % batches_.size()];
        const bool more = fill(batch, reader, task, max_bytes) && (!may_go_on || may_go_on());
        finish_writing();
        task.report(read, read + batch.counts().events + reader.records().pending());
        if (batch.empty()) break;
        read += batch.counts().events;
        const bool large = batch.full(2 * kBatchBytes);
        writing = std::async(more ? std::launch::async : std::launch::deferred,
                             [this, &batch, end = reader.bookmark()] { return write(batch, end); });
        if (!more) break;
        // One large attachment in memory is enough.
        if (large) finish_writing();
        max_bytes = std::min(2 * max_bytes, own_share);
      }
    } catch (...) {
      finish_writing();
      throw;
    }
    finish_writing();
    task.report(read, read + reader.records().pending());
  }

  std::uint64_t dead_letters() { return count_dead_letters(*database_); }

  std::uint64_t highest_version() {
    std::int64_t highest = 0;
    const auto include = [&](const std::string& table) {
      database_->query("SELECT max(_version) FROM " + database_->quote_table(table), {Storage::kInteger},
                       [&highest](Row row) { highest = std::max(highest, row[0].integer); });
    };
    transact([&] {
      refresh();
      include(deletions_table().name);
      // A row that a user has put in any of these gives way only to a higher version.
      include(attachments_table().name);
      for (const Layout& layout : catalog_.layouts()) std::ranges::for_each(layout.tables, include);
    });
    return static_cast<std::uint64_t>(highest);
  }

  void for_each_live_row(const std::function<void(const Unid&, const Place&)>& visit) {
    transact([&] {
      refresh();
      for (const Layout& layout : catalog_.layouts()) read_live_rows(*database_, layout, visit);
    });
  }

  void restart_at(const stream::Bookmark& bookmark, const std::string& replica_id) {
    Progress next{.replica_id = replica_id, .bookmark = bookmark};
    transact([&] {
      const Progress stored = refresh();
      next.catalog_version = stored.catalog_version;
      write_progress(*database_, stored, next);
    });
    progress_ = std::move(next);
  }

 private:
  // Excludes every other sink, or with `partitions` only those that write any of them.
  void transact(const std::function<void()>& work, std::span<const std::int32_t> partitions = {}) {
    if (!database_) throw Error("the sink was used after an error");
    try {
      if (partitions.empty()) {
        database_->begin();
      } else {
        database_->begin_shared(partitions);
      }
      work();
      database_->commit();
    } catch (...) {
      // Rolls back and frees the lock now, however long the caller keeps the spent sink.
      database_.reset();
      throw;
    }
  }

  // Takes in what other sinks have done.
  Progress refresh() {
    Progress stored = read_progress(*database_, options_.source);
    if (loaded_catalog_ != stored.catalog_version) catalog_.load();
    loaded_catalog_ = stored.catalog_version;
    if (rules_ && rules_ != catalog_.rules()) {
      // A sink that started again with its own mapping would undo the change.
      if (!options_.mapping) throw Contention("another sink has changed the target's mapping");
      throw Error(
          "another sink has changed the target's mapping: start this one with the same mapping, or with "
          "none");
    }
    return stored;
  }

  // False when the reader has no more, or the task is stopped.
  bool fill(Batch& batch, stream::EventReader& reader, const Task& task, std::size_t max_bytes) {
    batch.clear();
    while (!batch.full(max_bytes) && !task.stop_requested()) {
      using Kind = stream::EventReader::Entry::Kind;
      const auto entry = reader.next(event_);
      if (!entry) break;
      if (entry->kind == Kind::kHeartbeat) {
        batch.others().add_heartbeat(event_.heartbeat());
      } else if (entry->kind == Kind::kUndecodable) {
        batch.others().add_dead_letter(entry->record, entry->problem);
      } else {
        batch.add(event_);
      }
    }
    batch.reduce();
    return batch.full(max_bytes);
  }

  Applied write(Batch& batch, const stream::Bookmark& end) {
    Progress next;
    Applied counts = batch.counts();
    bool written = false;
    const auto attempt = [&](bool shared) {
      const Progress stored = refresh();
      next.bookmark = advance(stored.bookmark, progress_.bookmark, end);
      next.replica_id = common_replica_id(stored.replica_id, batch.replica_id());
      const bool same_source =
          next.replica_id == stored.replica_id && next.bookmark.log_id == stored.bookmark.log_id;
      if (shared && !(same_source && can_write_in_parallel(catalog_, batch))) return;
      counts.tally.add(write_batch(*database_, catalog_, batch, options_.on_delete));
      batch.others().write(*database_, options_.source, end.log_id);
      next.catalog_version = stored.catalog_version + (catalog_.take_changed() ? 1 : 0);
      write_progress(*database_, stored, next);
      written = true;
    };
    // A shared lock cannot safely be made exclusive, so the second try is a transaction of its own.
    if (can_write_in_parallel(catalog_, batch))
      transact([&] { attempt(true); }, moved_partitions(progress_.bookmark, end));
    if (!written) transact([&] { attempt(false); });
    loaded_catalog_ = next.catalog_version;
    progress_ = std::move(next);
    progress_.bookmark = end;
    counts.tally.add(kDeadLetters, batch.others().dead_letters());
    batch.clear();
    return counts;
  }

  SinkOptions options_;
  std::string target_id_;
  std::shared_ptr<const Rules> rules_;  // By which the batches are filled.
  // Only the writing thread uses these four while a batch is being written.
  std::unique_ptr<Database> database_;
  Catalog catalog_;
  std::optional<std::int64_t> loaded_catalog_;
  Progress progress_;

  std::array<Batch, 2> batches_;
  Event event_;
};

Sink::Sink(const SinkOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Sink::~Sink() = default;

stream::Bookmark Sink::bookmark() const { return impl_->progress().bookmark; }

void Sink::drain(stream::EventReader& reader, Task& task, Applied& applied, const OnCommit& committed,
                 const std::function<bool()>& may_go_on) {
  impl_->drain(reader, task, applied, committed, may_go_on);
}

std::uint64_t Sink::dead_letters() { return impl_->dead_letters(); }

std::string Sink::target_id() const { return impl_->target_id(); }

std::string Sink::replica_id() const { return impl_->progress().replica_id; }

std::uint64_t Sink::highest_version() { return impl_->highest_version(); }

void Sink::for_each_live_row(const std::function<void(const Unid&, const Place&)>& visit) {
  impl_->for_each_live_row(visit);
}

void Sink::restart_at(const stream::Bookmark& bookmark, const std::string& replica_id) {
  impl_->restart_at(bookmark, replica_id);
}

}  // namespace notestream::sinks
