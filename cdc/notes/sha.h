#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace notestream::notes {

// The digest of bytes that come in pieces.
class Sha {
 public:
  enum class Kind : std::uint8_t { kSha1, kSha256 };

  explicit Sha(Kind kind);
  Sha& add(std::string_view bytes);
  // In lower case. It ends the digest.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace notestream::notes
