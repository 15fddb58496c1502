#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cdc/sources/rest/connection.h"
#include "cdc/sources/rest/schema.h"

// What a scope's schema hides or cuts.
namespace notestream::rest {

struct Gap {
  std::string name;  // A tally's.
  std::vector<std::string> subjects;
  std::uint64_t count = 0;
  std::string advice;
};

// From the schema, and from the forms' design where the login may read that.
std::vector<Gap> gaps_in_forms(Connection& connection, const Schema& schema, bool attachments,
                               const Task& task);
// By a formula over all documents. A server that refuses it, or applies the schema to it, shows none.
std::vector<Gap> gaps_in_documents(Connection& connection, const Schema& schema, const Task& task);

}  // namespace notestream::rest
