#pragma once

#include <string>

#include "tests/support/domino/rest_front.h"

namespace notestream::testing {

// How a request departs from the vendor's OpenAPI file. Empty when it does not, or when ../shared is not
// there.
std::string openapi_violation(const RestRequest& request);

}  // namespace notestream::testing
