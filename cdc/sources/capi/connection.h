#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cdc/notes/timedate.h"
#include "cdc/sources/capi/host_process.h"
#include "cdc/sources/source.h"

namespace notestream::cdc::capi {

inline std::optional<Instant> to_instant(TimeDate time) { return notes::timedate_instant(time.word()); }
TimeDate to_timedate(Instant instant);

// A database that is open in the library's process, which is started whenever there is no sound one.
class Connection {
 public:
  // Throws UsageError for a wrong URL.
  explicit Connection(const SourceOptions& options);

  // Opens it afresh, and throws Error below Reader.
  const DatabaseInfo& open(const std::stop_token& stop);
  // The same, and throws TransientError unless the file and the access are those of the last open().
  void confirm(const std::stop_token& stop);

  // Sends a request, whose answer the caller reads from the result.
  HostProcess& request(Kind kind, std::initializer_list<std::string_view> parts, const std::stop_token& stop);

  // As of the last open().
  const DatabaseInfo& info() const { return info_; }
  Database database() const;
  bool is_local() const { return server_.empty(); }

 private:
  void start(const std::stop_token& stop);
  DatabaseInfo reopen(const std::stop_token& stop);

  SourceOptions options_;
  std::string server_;
  std::string path_;
  std::unique_ptr<HostProcess> host_;
  bool is_open_ = false;
  std::string refusal_;  // Of the password, which is not tried again.
  DatabaseInfo info_;
};

std::string_view level_name(unsigned level);
std::string user_name(const DatabaseInfo& info);

}  // namespace notestream::cdc::capi
