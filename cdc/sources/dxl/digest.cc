#include "cdc/sources/dxl/digest.h"

#include <xxhash.h>

#include <iterator>
#include <new>

namespace notestream::dxl {
namespace {

std::string bytes_of(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return {std::begin(canonical.digest), std::end(canonical.digest)};
}

}  // namespace

std::string digest_of(std::string_view bytes) { return bytes_of(XXH3_128bits(bytes.data(), bytes.size())); }

XmlDigest::XmlDigest() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void XmlDigest::add(const Element& element) {
  add(element.name());
  element.for_each_attribute([this](std::string_view name, std::string_view value) {
    add(name);
    XXH3_128bits_update(state_.get(), value.data(), value.size());
  });
}

void XmlDigest::add(std::string_view text) {
  kept_ = text;
  std::erase_if(kept_, [](unsigned char c) { return c <= ' '; });
  XXH3_128bits_update(state_.get(), kept_.data(), kept_.size());
}

std::string XmlDigest::take() {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  XXH3_128bits_reset(state_.get());
  return bytes_of(hash);
}

}  // namespace notestream::dxl
