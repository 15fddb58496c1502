#pragma once

#include "tests/support/sql_target.h"

namespace notestream::testing {

// Its queries may quote names with ", as in the other dialects.
std::unique_ptr<SqlTarget> mysql_target(const std::string& url);

}  // namespace notestream::testing
