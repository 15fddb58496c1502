#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

// Notes names as SQL names.
namespace notestream::sinks {

// Lower case, with "sys_" for a leading $ and one _ for each inner run of anything but letters and digits. It
// never starts with _ or holds __, which leaves such names to notestream. It can be empty.
std::string plain_name(std::string_view name);

struct WantedName {
  std::string stem;
  std::string ending;       // Such as __conflict. It is never cut.
  std::string_view origin;  // The Notes name, from which a suffix is derived.
  bool given = false;       // By the mapping, which keeps it from all others.
};

// The stem and its ending, with a suffix between them if the stem is empty or the name too long or taken.
std::string free_name(const WantedName& wanted, std::size_t max_bytes,
                      const std::function<bool(const std::string&)>& taken);

}  // namespace notestream::sinks
