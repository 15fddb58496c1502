#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sinks/value.h"

namespace notestream::sinks {

// Whether a cell that was read back is the one that a sink would write. Lists are equal by their elements,
// since servers respell them.
bool same_value(const Value& written, const Value& stored);

// Valid UTF-8 of at most 200 characters and an ellipsis, or nothing for NULL.
std::optional<std::string> shown(const Value& value);

// As 64 lower-case hex digits.
std::string sha256_of(std::string_view bytes);

}  // namespace notestream::sinks
