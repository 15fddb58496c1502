#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinks/mysql/connection.h"

namespace notestream::sinks::mysql {

// Makes changes of shape part of a transaction, although the server commits each by itself. Before a change,
// the statements that undo it are stored in a table. The transaction's own commit cancels them, so whatever
// the next holder of the source's lock finds there is to be run. Each may be run twice, or for a change that
// never happened.
class Journal {
 public:
  static constexpr const char* kTable = "_notestream_undo";

  Journal(Connection& connection, std::string quoted_table)
      : connection_(connection), table_(std::move(quoted_table)) {}

  void create();
  // Runs `sql`. To undo it, `undo` is run from first to last. After a commit, `tidy` is.
  void change(const std::string& sql, const std::vector<std::string>& undo, const std::string& tidy = "");
  // The same for a view, which is restored last, when its tables are as they were.
  void change_view(const std::string& sql, const std::string& undo);
  // For a table that holds what a change would lose.
  std::string spare_name() const;

  bool in_use() const { return steps_ > 0; }
  // In the transaction that is about to commit.
  void cancel();
  // Runs what is stored, and empties the table.
  void settle();

 private:
  void store(std::int64_t step, const std::string& undo, const std::string& tidy);

  Connection& connection_;
  std::string table_;
  std::int64_t steps_ = 0;
};

}  // namespace notestream::sinks::mysql
