#pragma once

#include "tests/support/sql_target.h"

namespace notestream::testing {

// After a query that failed because the server went away, the next one connects again.
std::unique_ptr<SqlTarget> postgresql_target(const std::string& url);

}  // namespace notestream::testing
