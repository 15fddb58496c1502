#pragma once

#include <memory>
#include <string>

#include "sinks/database.h"

// `address` is what follows the URL's scheme.
namespace notestream::sinks::sqlserver {

std::string describe(const std::string& address);
std::unique_ptr<Database> open(const std::string& address, const std::string& source, Access access);

}  // namespace notestream::sinks::sqlserver
