#pragma once

#include <string_view>

// What the build puts into the program: its version, and the files of page/.
namespace notestream::app::embedded {

extern const std::string_view kVersion;
extern const std::string_view kHtml;
extern const std::string_view kStyle;
extern const std::string_view kScript;

}  // namespace notestream::app::embedded
