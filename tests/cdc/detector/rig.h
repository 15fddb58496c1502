#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cdc/detector/detector.h"
#include "tests/support/environment.h"
#include "tests/support/notes_model.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {

// The real detector, ledger and embedded log on a model of a database.
class Rig {
 public:
  // Starts with the sample documents 0 to `documents` - 1, not yet captured.
  explicit Rig(std::uint64_t documents = 0);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  // One run, and the events that it added to the log.
  std::vector<Event> run();
  // Forgets all that is not on disk, as a kill does. The next run takes `options` and `filter` afresh.
  void restart();

  std::vector<Event> events();
  // What a consumer of the whole log holds: the live documents, serialised, by UNID.
  std::map<std::string, std::string> consumed();
  // The same, from the model.
  std::map<std::string, std::string> expected() const;

  state::Ledger& ledger();
  cdc::Detector& detector();
  Unid unid(std::uint64_t number) const { return samples.unid(number); }

  TempFolder folder;
  SampleDocuments samples;
  NotesModel model;
  ModelSource source{model};
  cdc::DetectorOptions options{.name = "crm"};
  cdc::FilterOptions filter;
  cdc::Outcome outcome;  // Of the last run.

  // Called before and after the log takes a batch. What it throws is the log's failure.
  enum class Step : std::uint8_t { kBeforeAppend, kBeforeAcknowledgement };
  std::function<void(Step)> log_fault;

 private:
  stream::Log& log();

  Task task_;
  std::unique_ptr<stream::Log> log_;
  std::optional<state::Ledger> ledger_;
  std::optional<cdc::Filter> filter_;
  std::optional<cdc::Detector> detector_;
  std::uint64_t reported_version_ = 0;
};

}  // namespace notestream::testing
