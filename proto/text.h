#pragma once

#include <string>
#include <string_view>

#include "notestream/v1/change.pb.h"

// Names and values as text.
namespace notestream {

// Equal for exactly the names that Notes takes to be the same, whatever their case.
std::string fold_name(std::string_view name);
bool same_name(std::string_view a, std::string_view b);

// The shortest form that reads back as the same double.
void append_number(std::string& out, double number);
// start/end
void append_range(std::string& out, const v1::NumberRange& range);
void append_range(std::string& out, const v1::TimeRange& range);

// An item's values, whatever their type: single values first, then ranges.
int value_count(const v1::Item& item);
void append_value(std::string& out, const v1::Item& item, int index);

}  // namespace notestream
