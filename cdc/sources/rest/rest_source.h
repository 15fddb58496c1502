#pragma once

#include <memory>

#include "cdc/sources/source.h"

namespace notestream::cdc {

// A database behind the Domino REST API, as domino+https://HOST:PORT/SCOPE. Throws UsageError for a wrong
// URL, or without a login.
std::unique_ptr<Source> make_rest_source(const SourceOptions& options);

}  // namespace notestream::cdc
