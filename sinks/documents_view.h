#pragma once

#include <string>

#include "sinks/records.h"

namespace notestream::sinks {

inline constexpr const char* kDocumentsView = "_documents";

// The view's query, which lists each document once. It uses no item's column, so it never blocks a widening,
// and its columns never change, so it can be replaced under the views that users have built on it.
std::string documents_query(Database& database, const Layouts& layouts);

}  // namespace notestream::sinks
