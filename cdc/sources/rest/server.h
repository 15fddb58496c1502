#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cdc/sources/rest/connection.h"
#include "cdc/sources/rest/schema.h"

namespace notestream::rest {

// What the server last said of the login, the database and its schema.
class Server {
 public:
  Server(Account& account, Connection& connection, std::string mode)
      : account_(account), connection_(connection), mode_(std::move(mode)) {}

  // Both prove the access. This one makes at most two calls, but for the first time.
  void glance(const Task& task);
  void refresh(const Task& task);
  // What a document's reading depends on.
  void refresh_database(const Task& task);

  cdc::Database database() const;
  const Schema& schema() const { return schema_; }
  bool runs_formulas() const { return runs_formulas_; }
  std::vector<Finding> examine(const Task& task);

 private:
  void ask_level(const Task& task);
  void ask_groups(const Task& task);
  void ask_schema(const Task& task);
  void ask_replica_id(const Task& task);
  void ask_time(const Task& task);
  std::string evaluate(std::string_view formula, const Task& task);
  std::optional<Instant> time() const;
  Finding version(const Task& task);

  Account& account_;
  Connection& connection_;
  std::string mode_;

  std::string level_;
  std::vector<std::string> roles_;
  std::vector<std::string> groups_;
  Schema schema_;
  std::string replica_id_;
  std::optional<ClockReading> clock_;
  bool runs_formulas_ = true;

  std::optional<std::chrono::steady_clock::time_point> asked_at_;  // For one of the dear answers.
  unsigned turn_ = 0;
};

// Evaluates `formula` for each document that `query` finds, or once. It saves nothing.
Call formula_call(std::string_view formula, std::string_view query = {});

}  // namespace notestream::rest
