#include "sinks/mysql/journal.h"

#include <mysqld_error.h>

#include "base/error.h"
#include "sinks/mysql/rows.h"

namespace notestream::sinks::mysql {

void Journal::create() {
  connection_.execute(
      fmt::format("CREATE TABLE {} (step bigint PRIMARY KEY, pending longtext NOT NULL, after_commit "
                  "longtext NOT NULL) {}",
                  table_, kTableOptions));
}

void Journal::store(std::int64_t step, const std::string& undo, const std::string& tidy) {
  connection_.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, {})", table_, step, string_literal(undo),
                                  string_literal(tidy)));
}

void Journal::change(const std::string& sql, const std::vector<std::string>& undo, const std::string& tidy) {
  const std::int64_t before = steps_;
  for (std::size_t i = undo.size(); i-- > 0;) store(++steps_, undo[i], i == 0 ? tidy : "");
  try {
    connection_.execute(sql);
  } catch (const TransientError&) {
    throw;
  } catch (const Error&) {
    // It may have been refused because a user has just made something of that name, which must stay.
    connection_.execute(fmt::format("DELETE FROM {} WHERE step > {}", table_, before));
    connection_.execute("COMMIT");
    throw;
  }
}

// Of several changes, the undoing of the first runs last.
void Journal::change_view(const std::string& sql, const std::string& undo) {
  constexpr std::int64_t kFirstViewStep = -1'000'000'000;
  store(kFirstViewStep + ++steps_, undo, "");
  connection_.execute(sql);
}

std::string Journal::spare_name() const { return fmt::format("{}_{}", kTable, steps_ + 1); }

void Journal::cancel() {
  connection_.execute(fmt::format("DELETE FROM {} WHERE after_commit = ''", table_));
  connection_.execute(fmt::format("UPDATE {} SET pending = after_commit", table_));
}

void Journal::settle() {
  steps_ = 0;
  std::vector<std::pair<std::string, std::string>> steps;
  connection_.query(
      fmt::format("SELECT step, pending FROM {} ORDER BY step DESC", table_),
      [&steps](Connection::Cells row) { steps.emplace_back(row[0].value_or(""), row[1].value_or("")); });
  for (const auto& [step, sql] : steps) {
    connection_.execute(sql, {ER_BAD_TABLE_ERROR, ER_NO_SUCH_TABLE, ER_TABLE_EXISTS_ERROR, ER_BAD_FIELD_ERROR,
                              ER_DUP_FIELDNAME, ER_DUP_KEYNAME, ER_CANT_DROP_FIELD_OR_KEY});
    connection_.execute(fmt::format("DELETE FROM {} WHERE step = {}", table_, step));
    connection_.execute("COMMIT");
  }
}

}  // namespace notestream::sinks::mysql
