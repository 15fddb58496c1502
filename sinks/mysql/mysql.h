#pragma once

#include <memory>
#include <string>

#include "sinks/database.h"

// MySQL and MariaDB. `address` is what follows the URL's scheme.
namespace notestream::sinks::mysql {

std::string describe(const std::string& address);
std::unique_ptr<Database> open(const std::string& address, const std::string& source, Access access);

}  // namespace notestream::sinks::mysql
