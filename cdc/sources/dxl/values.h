#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cdc/sources/dxl/xml.h"
#include "proto/time.h"

struct evp_Encode_Ctx_st;

// How DXL spells values. Each parser ignores white space around its text, and gives nothing for an invalid
// one.
namespace notestream::dxl {

struct DateTime {
  Time time;
  bool lacks_zone = false;  // An instant that had no offset, and was taken as UTC.
};

// 20090603T172054,39+0530, 19750521, T010000,00, the same with ISO 8601's separators, or nothing for the zero
// date. The year always comes first.
std::optional<DateTime> parse_datetime(std::string_view text);

std::optional<double> parse_number(std::string_view text);

template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  text = trimmed(text);
  Integer value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Decodes base64 that comes in pieces.
class Base64Decoder {
 public:
  Base64Decoder();

  void append(std::string& out, std::string_view piece);
  // False when the text was not base64. Starts afresh afterwards.
  bool finish(std::string& out);

 private:
  std::unique_ptr<evp_Encode_Ctx_st, void (*)(evp_Encode_Ctx_st*)> context_;
  bool valid_ = true;
};

// Replaces `out`. False when `text` is not base64.
bool decode_base64(std::string_view text, std::string& out);

// Appends what <break/> or <nonxmlchar/> stands for. Any other element stands for nothing.
void append_character_element(std::string& out, const Element& element);

}  // namespace notestream::dxl
