#pragma once

#include <deque>
#include <set>
#include <string>

#include "cdc/sources/rest/batch.h"
#include "cdc/sources/rest/listing.h"

namespace notestream::rest {

// Shows a visitor what was listed, and reads what it wants.
class Scan {
 public:
  // `schema` may be replaced between calls, and by visit()'s `before_reading`.
  Scan(Connection& connection, const Schema& schema, const cdc::SourceOptions& options, cdc::Visitor& visitor,
       Task& task)
      : connection_(connection), schema_(schema), options_(options), visitor_(visitor), task_(task) {}

  // Calls `before_reading` once, if the visitor wants any document.
  void visit(Listing& listing, std::deque<Connection>& workers, const std::function<void()>& before_reading);
  // False unless the server gave every profile.
  bool visit_profiles();

  // The names of those that it refused.
  const std::set<std::string>& refused_profiles() const { return refused_profiles_; }
  Tally take_tally();

 private:
  void deliver(Batch& batch, notes::DocumentBuilder::NoteKind kind);
  bool has_vanished(const Unid& unid);
  void visit_profile(const std::string& name, const std::string& key);

  Connection& connection_;
  const Schema& schema_;
  const cdc::SourceOptions& options_;
  cdc::Visitor& visitor_;
  Task& task_;
  Parser parser_;
  DocumentReader reader_;
  Document document_;
  std::string profile_name_;  // Of the one at hand.
  std::string profile_key_;
  std::set<std::string> refused_profiles_;
  Tally tally_;
};

}  // namespace notestream::rest
