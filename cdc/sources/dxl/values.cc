#include "cdc/sources/dxl/values.h"

#include <openssl/evp.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <new>
#include <utility>

namespace notestream::dxl {
namespace {

// More than OpenSSL holds back between two pieces.
constexpr std::size_t kBase64Slack = 80;

namespace chrono = std::chrono;

// Takes the parts of a date or time off the front of its text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool failed() const { return failed_; }
  void require(bool condition) { failed_ = failed_ || !condition; }

  std::size_t digits_ahead() const {
    return std::ranges::find_if(rest_, [](char c) { return c < '0' || c > '9'; }) - rest_.begin();
  }

  // Takes one character if it is among `choices`.
  bool skip(std::string_view choices) {
    if (at_end() || std::ranges::find(choices, rest_.front()) == choices.end()) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void skip_digits() { rest_.remove_prefix(digits_ahead()); }

  int number(std::size_t digits) {
    int value = 0;
    for (; digits > 0 && !at_end() && rest_.front() >= '0' && rest_.front() <= '9'; --digits) {
      value = (value * 10) + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    require(digits == 0);
    return value;
  }

  // Two digits, or one where a separator follows.
  int short_number() { return number(digits_ahead() == 1 ? 1 : 2); }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

chrono::sys_days scan_date(Scanner& scan) {
  // Notes can store a year of five digits, which std::chrono::year cannot. The calendar repeats in cycles.
  constexpr int kCycleYears = 400;
  constexpr chrono::days kCycle(146'097);
  const std::size_t digits = scan.digits_ahead();
  const bool separated = digits == 4;
  scan.require(separated || digits == 8 || digits == 9);
  const int year = scan.number(digits == 9 ? 5 : 4);
  if (separated) scan.require(scan.skip("-/."));
  const int month = scan.short_number();
  if (separated) scan.require(scan.skip("-/."));
  const auto civil = chrono::year(year % kCycleYears) / month / scan.short_number();
  scan.require(civil.ok());
  return chrono::sys_days(civil) + (kCycle * (year / kCycleYears));
}

Hundredths scan_clock(Scanner& scan) {
  const int hours = scan.short_number();
  scan.skip(":");
  const int minutes = scan.number(2);
  const int seconds = scan.skip(":") || scan.digits_ahead() > 0 ? scan.number(2) : 0;
  int hundredths = 0;
  if (scan.skip(",.")) {
    hundredths = scan.digits_ahead() == 1 ? scan.number(1) * 10 : scan.number(2);
    scan.skip_digits();
  }
  scan.require(hours < 24 && minutes < 60 && seconds < 60);
  return chrono::hours(hours) + chrono::minutes(minutes) + chrono::seconds(seconds) + Hundredths(hundredths);
}

// It includes daylight saving.
std::optional<chrono::minutes> scan_offset(Scanner& scan) {
  scan.skip(" ");
  if (scan.skip("Zz")) return chrono::minutes(0);
  const bool behind = scan.skip("-");
  if (!behind && !scan.skip("+")) return std::nullopt;
  const int hours = scan.short_number();
  const int minutes = scan.skip(":") || !scan.at_end() ? scan.number(2) : 0;
  scan.require(hours < 24 && minutes < 60);
  return chrono::minutes((hours * 60) + minutes) * (behind ? -1 : 1);
}

}  // namespace

std::optional<DateTime> parse_datetime(std::string_view text) {
  Scanner scan(trimmed(text));
  DateTime result;
  if (scan.at_end()) return result;
  Time& time = result.time;
  // Only a time of day starts with its mark, or with as few digits as an hour has.
  if (scan.digits_ahead() > 2) time.date = scan_date(scan);
  if (!scan.at_end()) {
    scan.require(scan.skip("Tt ") || (!time.date && text.find(':') != std::string_view::npos));
    time.clock = scan_clock(scan);
    const std::optional<chrono::minutes> offset = scan_offset(scan);
    if (time.date) {
      result.lacks_zone = !offset;
      time = Time::of(time.instant() - offset.value_or(chrono::minutes(0)));
      time.utc_offset = offset.value_or(chrono::minutes(0));
    }
  }
  return scan.at_end() && !scan.failed() ? std::optional(result) : std::nullopt;
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

Base64Decoder::Base64Decoder() : context_(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free) {
  if (!context_) throw std::bad_alloc();
  EVP_DecodeInit(context_.get());
}

void Base64Decoder::append(std::string& out, std::string_view piece) {
  // OpenSSL would take a hyphen for the end of the data.
  valid_ = valid_ && piece.find('-') == std::string_view::npos;
  if (!valid_ || piece.empty()) return;
  const std::size_t start = out.size();
  out.resize(start + (piece.size() / 4 * 3) + kBase64Slack);
  int size = 0;
  valid_ = EVP_DecodeUpdate(context_.get(), reinterpret_cast<unsigned char*>(&out[start]), &size,
                            reinterpret_cast<const unsigned char*>(piece.data()),
                            static_cast<int>(piece.size())) >= 0;
  out.resize(start + size);
}

bool Base64Decoder::finish(std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + kBase64Slack);
  int size = 0;
  valid_ =
      valid_ && EVP_DecodeFinal(context_.get(), reinterpret_cast<unsigned char*>(&out[start]), &size) >= 0;
  out.resize(start + size);
  EVP_DecodeInit(context_.get());
  return std::exchange(valid_, true);
}

bool decode_base64(std::string_view text, std::string& out) {
  Base64Decoder decoder;
  out.clear();
  decoder.append(out, text);
  return decoder.finish(out);
}

void append_character_element(std::string& out, const Element& element) {
  constexpr char16_t kReplacement = 0xFFFD;
  if (element.name() == "break") {
    out += '\n';
  } else if (element.name() == "nonxmlchar") {
    std::string_view digits = element["value"];
    // Past a prefix such as 0x or #x, if there is one.
    digits.remove_prefix(digits.find_first_of("xX") + 1);
    const char16_t code = parse_integer<std::uint16_t>(digits, 16).value_or(kReplacement);
    // Notes stores a line break as a zero.
    icu::UnicodeString(code == 0 ? u'\n' : code).toUTF8String(out);
  }
}

}  // namespace notestream::dxl
