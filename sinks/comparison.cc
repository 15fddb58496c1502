#include "sinks/comparison.h"

#include <fmt/format.h>
#include <openssl/sha.h>
#include <unicode/unistr.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proto/text.h"
#include "sinks/database.h"

namespace notestream::sinks {
namespace {

constexpr int kShownCharacters = 200;
// Hundredths in about 28,000 years. The calendar ends soon after, and PostgreSQL's infinity lies far beyond.
constexpr std::int64_t kFarthestTime = 90'000'000'000'000;

// The usual respelling, a space after each comma, is told without parsing.
bool same_but_for_spaces(std::string_view written, std::string_view stored) {
  std::size_t at = 0;
  bool quoted = false;
  bool escaped = false;
  for (const char c : written) {
    if (at == stored.size() || stored[at++] != c) return false;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = c == '\\' && !escaped;
    if (c == ',' && !quoted && stored.substr(at).starts_with(' ')) ++at;
  }
  return at == stored.size();
}

bool same_list(std::string_view written, std::string_view stored) {
  if (written == stored || same_but_for_spaces(written, stored)) return true;
  const auto list = nlohmann::json::parse(stored, nullptr, false);
  return list.is_array() && list == nlohmann::json::parse(written, nullptr, false);
}

bool is_time(Storage storage) {
  return storage == Storage::kInstant || storage == Storage::kDate || storage == Storage::kTime;
}

}  // namespace

bool same_value(const Value& written, const Value& stored) {
  if (written.storage != stored.storage) return false;
  if (written.null()) return true;
  if (written.storage == Storage::kInteger || is_time(written.storage))
    return written.integer == stored.integer;
  if (written.storage == Storage::kNumber) {
    return written.number == stored.number || (std::isnan(written.number) && std::isnan(stored.number));
  }
  return written.storage == Storage::kJson ? same_list(written.text, stored.text)
                                           : written.text == stored.text;
}

std::optional<std::string> shown(const Value& value) {
  if (value.null()) return std::nullopt;
  if (value.storage == Storage::kInteger) return std::to_string(value.integer);
  if (is_time(value.storage)) {
    return std::abs(value.integer) < kFarthestTime ? value.time().text() : std::string(kUnreadableCell);
  }
  std::string out;
  if (value.storage == Storage::kNumber) {
    append_number(out, value.number);
    return out;
  }
  const auto text =
      icu::UnicodeString::fromUTF8(value.text.substr(0, std::size_t{4} * (kShownCharacters + 1)));
  const int end = text.moveIndex32(0, kShownCharacters);
  text.tempSubString(0, end).toUTF8String(out);
  if (end < text.length()) out += "…";
  return out;
}

std::string sha256_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace notestream::sinks
