#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// librdkafka properties as users write them. No failure repeats a value, since it may be a password.
namespace notestream::stream::kafka {

using Properties = std::map<std::string, std::string>;

// Takes in `key=value`. Throws UsageError, which for a property of Java's client says what to write instead.
void set_property(Properties& properties, std::string_view text);
// Adds those of the file's properties that are not set yet, and returns its bootstrap.servers, if any.
std::string add_properties(Properties& properties, const std::filesystem::path& file);

}  // namespace notestream::stream::kafka
