#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "cdc/sources/rest/connection.h"
#include "cdc/sources/rest/document_reader.h"

namespace notestream::rest {

// The whole answer to a DQL query, without the items. It waits in a spool, so that the server need not wait
// while the documents are read and delivered.
class Listing {
 public:
  // Throws unless the answer is complete, but for its failures().
  Listing(Connection& connection, const Schema& schema, const std::string& query,
          const std::filesystem::path& scratch, const Task& task);

  std::uint64_t size() const { return spool_.size() / sizeof(Meta); }
  void for_each(const std::function<void(const Meta&)>& take);
  // Documents in whose place the server sent an error, with its words. Others may be lacking too.
  const std::map<Unid, std::string>& failures() const { return failures_; }

 private:
  std::map<Unid, std::string> failures_;
  Spool spool_;
};

std::string query_for(const cdc::ScanRequest& request);
std::string query_for(const Unid& unid);

}  // namespace notestream::rest
