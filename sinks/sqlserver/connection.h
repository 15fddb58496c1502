#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/handle.h"
#include "sinks/database.h"
#include "sinks/sqlserver/address.h"

namespace notestream::sinks::sqlserver {

// The server answered, but the database does not exist or is closed to this login.
class NoDatabase : public Error {
 public:
  using Error::Error;
};

// An ODBC connection. It throws as Database does.
class Connection {
 public:
  // For the statement's question marks, in this order.
  struct Parameters {
    std::optional<std::string_view> text;
    std::optional<std::string_view> bytes;
  };

  // Without a database in `address`, it opens the login's default one.
  explicit Connection(Address address);

  // Runs a batch of statements, and visits the rows of all their results.
  void run(const std::string& sql, const Parameters& parameters, std::span<const Storage> types = {},
           const std::function<void(Row)>& visit = {}, bool tolerant = false);

  // The SQLHDBC.
  void* handle() const { return connection_.get(); }

 private:
  static void free_environment(void* handle);
  static void close(void* handle);

  void connect();
  void check(void* statement, int status) const;
  Value read(void* statement, std::size_t index, Storage type, std::string& text);
  bool read_all(void* statement, std::size_t index, int c_type, std::string& out) const;

  Address address_;
  Handle<void, free_environment> environment_;
  Handle<void, close> connection_;
  std::string wide_;
};

}  // namespace notestream::sinks::sqlserver
