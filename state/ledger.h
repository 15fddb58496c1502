#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "notestream/ledger.pb.h"
#include "proto/time.h"
#include "proto/unid.h"

namespace notestream::state {

inline std::int64_t stored(Instant instant) { return instant.time_since_epoch().count(); }
inline Instant instant_at(std::int64_t stored) { return Instant(Hundredths(stored)); }
inline std::optional<Instant> instant_if(bool present, std::int64_t stored) {
  return present ? std::optional(instant_at(stored)) : std::nullopt;
}

// The detector's memory of one source: an entry for each UNID, and the checkpoint. Changes to entries and to
// the head are visible at once, and durable together when commit() returns. For one thread.
class Ledger {
 public:
  // Creates the folder. The caller holds the source's lock.
  static Ledger open(const std::filesystem::path& folder);
  // Works beside a running detector. Nothing when there is no ledger.
  static std::optional<Ledger> inspect(const std::filesystem::path& folder);

  Ledger(Ledger&& other) noexcept;
  ~Ledger();

  // False for an unknown UNID, and `entry` is then the blank that put() expects for it.
  bool find(const Unid& unid, Entry& entry);
  // `entry` comes from find() or for_each(). A new one gets its ordinal here.
  void put(const Unid& unid, Entry& entry);
  // Over the entries committed when it starts. `visit` may call put() and commit().
  void for_each(const std::function<void(const Unid&, Entry&)>& visit);
  std::size_t uncommitted() const;

  // Numbers item names from 0, whatever their case. A name keeps the spelling that it first had.
  std::uint32_t name_number(const std::string& name);
  const std::string& name(std::uint32_t number) const;

  Head& head() { return head_; }
  const Head& head() const { return head_; }
  // Absent until a run has succeeded.
  const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }

  // Writes nothing when nothing has changed.
  void commit();
  void commit(Checkpoint checkpoint);
  // A commit in two steps. write_sealed() makes durable what had changed before seal(). It alone may run on
  // another thread, beside any call but roll_back().
  void seal();
  void write_sealed();
  // Back to the last commit.
  void roll_back();

 private:
  struct Storage;
  explicit Ledger(std::unique_ptr<Storage> storage);
  void seal(const Checkpoint* checkpoint);

  std::unique_ptr<Storage> storage_;
  Head head_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace notestream::state
