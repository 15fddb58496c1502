#pragma once

#include <memory>
#include <string>

#include "tests/support/sql_target.h"

namespace notestream::testing {

std::unique_ptr<SqlTarget> sqlserver_target(const std::string& url);

}  // namespace notestream::testing
