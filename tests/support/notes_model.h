#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cdc/sources/source.h"

namespace notestream::testing {

// A Notes database in memory. A copy of it is a backup.
struct NotesModel {
  struct Stored {
    cdc::Note note;
    Document document;
    // The items as a real file stores them, where the note came from one. A save drops them.
    struct RawItem {
      std::string name;
      std::uint16_t type = 0;
      std::uint16_t flags = 0;
      std::string value;
    };
    std::vector<RawItem> raw;
  };

  std::map<Unid, Stored> notes;
  std::string replica_id = "C125000000000001";
  std::string database_id = "C125000000000001";
  Instant clock = std::chrono::sys_days(std::chrono::year(2024) / 5 / 1);
  // How far the clock moves with each write.
  Hundredths tick{1};
  std::optional<Instant> purge_cutoff;

  // Makes the two listings below cost what they find. For a model that starts empty and is then changed only
  // through its functions.
  struct Index {
    std::set<std::pair<Instant, Unid>> writes;  // Also those that were superseded.
    std::set<Unid> profiles;                    // Also former ones.
  };
  std::optional<Index> index;

  // An edit here: the next sequence number, and the clock's time.
  void save(Document document);
  // An arrival from another replica, which keeps its sequence number and time of edit.
  void replicate(Document document);
  void remove(const Unid& unid, cdc::Note::State how = cdc::Note::State::kStub);
  void purge_stubs();
  // Gives the file a new ID and every note a new time in it.
  void become_new_replica();

  using Visit = std::function<void(const Stored&)>;
  // Those written to this file at `from` or later, or all.
  void for_each_since(std::optional<Instant> from, const Visit& visit) const;
  void for_each_profile(const Visit& visit) const;
};

// Lists a model as a server does, by time alone.
class ModelSource : public cdc::Source {
 public:
  explicit ModelSource(const NotesModel& model) : model_(model) {}

  cdc::Database open() override;
  cdc::ScanResult scan(const cdc::ScanRequest& request, cdc::Visitor& visitor, Task& task) override;

  // Called before each note. What it throws ends the scan.
  std::function<void(const Unid&)> before_note;
  std::function<bool(const Unid&)> is_unreadable;
  bool down = false;
  std::string incomplete;

  std::uint64_t reads = 0;
  std::uint64_t full_scans = 0;

 private:
  const NotesModel& model_;
};

}  // namespace notestream::testing
