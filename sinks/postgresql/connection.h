#pragma once

#include <libpq-fe.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"

namespace notestream::sinks::postgresql {

// The URL without its password and options. Throws UsageError for a malformed one.
std::string public_url(const std::string& url);

// The parameters of a statement, in binary form.
struct Parameters {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
};

// A libpq connection whose failures are Errors and TransientErrors of one line.
class Connection {
 public:
  explicit Connection(const std::string& url);

  // Takes several statements too.
  void execute(const std::string& sql);
  void execute(const std::string& sql, const Parameters& parameters);
  // Gives the rows of a SELECT one at a time, in binary form. NULL is nothing.
  using Cells = std::span<const std::optional<std::string_view>>;
  void query(const std::string& sql, const std::function<void(Cells)>& visit);

  // After executing COPY ... FROM STDIN.
  void copy(std::string_view bytes);
  // False when a key was there already, which aborts the transaction as any failure does.
  [[nodiscard]] bool end_copy();

 private:
  using Result = Handle<PGresult, PQclear>;

  void connect(const std::string& url);
  void check(const Result& result) const;
  [[noreturn]] void fail(const PGresult* result) const;

  std::string name_;
  Handle<PGconn, PQfinish> connection_;
};

}  // namespace notestream::sinks::postgresql
