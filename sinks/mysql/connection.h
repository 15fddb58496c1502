#pragma once

#include <mysql.h>

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/handle.h"
#include "sinks/mysql/address.h"

namespace notestream::sinks::mysql {

// A session in utf8mb4, UTC and strict mode, without autocommit. Throws as Database does.
class Connection {
 public:
  using Cells = std::span<const std::optional<std::string_view>>;

  explicit Connection(const Address& address);

  // False if it fails with one of the `expected` error numbers.
  bool execute(std::string_view sql, std::initializer_list<unsigned> expected = {});
  void query(std::string_view sql, const std::function<void(Cells)>& visit);
  // The first cell of the last row, or empty.
  std::string text(std::string_view sql);

  // The most bytes in a statement, and in a value.
  std::size_t packet_bytes() const { return packet_bytes_; }

 private:
  void connect(const Address& address);
  [[noreturn]] void fail(std::string_view lead = "") const;

  std::string name_;
  Handle<MYSQL, mysql_close> connection_;
  std::size_t packet_bytes_ = 0;
};

}  // namespace notestream::sinks::mysql
