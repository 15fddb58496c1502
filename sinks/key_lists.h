#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string>

namespace notestream::sinks {

inline constexpr std::size_t kKeysAtOnce = 500;

// Gives the elements' UNIDs as lists for IN (...), each short enough for any dialect.
template <typename Element, typename UnidOf, typename Visit>
void for_each_key_list(std::span<Element> elements, const UnidOf& unid_of, const Visit& visit) {
  for (std::size_t first = 0; first < elements.size(); first += kKeysAtOnce) {
    std::string keys;
    for (const Element& element : elements.subspan(first, std::min(kKeysAtOnce, elements.size() - first))) {
      keys.append(keys.empty() ? "'" : ",'").append(std::invoke(unid_of, element).text()) += '\'';
    }
    visit(keys);
  }
}

}  // namespace notestream::sinks
