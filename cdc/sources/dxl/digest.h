#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cdc/sources/dxl/xml.h"

struct XXH3_state_s;

namespace notestream::dxl {

// The 16 bytes of XXH3's 128-bit hash, the same on every machine and in every release.
std::string digest_of(std::string_view bytes);

// The same hash of XML of any size, whatever its white space.
class XmlDigest {
 public:
  XmlDigest();

  void add(const Element& element);
  void add(std::string_view text);
  // Starts afresh afterwards.
  std::string take();

 private:
  std::shared_ptr<XXH3_state_s> state_;
  std::string kept_;
};

}  // namespace notestream::dxl
