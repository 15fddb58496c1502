#pragma once

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "proto/time.h"
#include "stream/log.h"
#include "tests/app/workspace.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {

// A Notes database that a seed keeps editing. A deleted document never returns.
class EditedDatabase {
 public:
  EditedDatabase(std::uint32_t seed, std::size_t documents);

  // Edits about this share of the documents. A few are also created, given another form, deleted with a
  // stub and deleted without one.
  void edit(double share);
  // As NSF, or as DXL if the name ends in .xml. publish() replaces the file in one step.
  void write(const std::filesystem::path& file) const;
  void publish(const std::filesystem::path& file) const;

  // Empty when the tables hold exactly this database, every value included; else the first difference.
  std::string difference(SqlTarget& sql) const;
  bool was_deleted(const std::string& unid) const;

 private:
  enum class State : std::uint8_t { kLive, kStub, kVanished };
  struct Note {
    Instant saved;
    std::size_t form = 0;
    std::uint32_t revision = 0;
    State state = State::kLive;
  };
  void create();
  Note& save_any();
  Document document(std::size_t number) const;

  std::mt19937 random_;
  SampleDocuments samples_;
  Instant time_;
  std::vector<Note> notes_;
  std::map<std::string, std::size_t> numbers_;  // By UNID.
};

// Reads a workspace's log, each time from where it stopped, so a log that loses records is noticed too.
class LogAudit {
 public:
  explicit LogAudit(const Workspace& space);

  // Throws at a deletion that the database did not make, or made only later.
  void check(const EditedDatabase& database);
  std::uint64_t events() const { return events_; }
  std::uint64_t deleted_documents() const { return deleted_.size(); }

 private:
  stream::LogOptions options_;
  stream::Bookmark next_;
  std::map<std::string, std::uint64_t> deleted_;  // The version of each UNID's first deletion.
  std::uint64_t events_ = 0;
};

std::filesystem::path state_of(const Workspace& space);
// SQL equals the database, and the log holds no invented deletion.
void require_delivered(const Workspace& space, const EditedDatabase& database);
// The same, after a `sync` that must succeed.
void require_sync(const Workspace& space, const EditedDatabase& database, const std::string& file);
// The difference that is left when a running program has had two minutes to remove it.
std::string lasting_difference(const Workspace& space, const EditedDatabase& database);

}  // namespace notestream::testing
