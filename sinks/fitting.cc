#include "sinks/fitting.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "base/error.h"
#include "proto/text.h"

namespace notestream::sinks {
namespace {

using Kind = PinnedType::Kind;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kJsonGaps = "[], ";
// Far past any double or decimal.
constexpr int kLongestNumber = 1000;

template <typename Number, typename... Base>
bool read_all(std::string_view text, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), std::to_address(text.end()), number, base...);
  return error == std::errc() && end == std::to_address(text.end());
}

// 0.digits times ten to the power of `point`. The digits neither start nor end with 0.
struct Decimal {
  bool negative = false;
  std::string digits;
  int point = 0;

  // Text such as 007, +49 or 12E3 is a code, which would not read the same as a number.
  static std::optional<Decimal> parse(std::string_view text) {
    if (text.size() > kLongestNumber) return std::nullopt;
    const auto skip = [&text](std::string_view mark) {
      const bool found = text.starts_with(mark);
      if (found) text.remove_prefix(mark.size());
      return found;
    };
    Decimal number{.negative = skip("-")};
    const auto take_digits = [&] {
      const std::string_view run = text.substr(0, text.find_first_not_of(kDigits));
      number.digits += run;
      text.remove_prefix(run.size());
      return static_cast<int>(run.size());
    };
    number.point = take_digits();
    if (number.point == 0 || (number.point > 1 && number.digits[0] == '0')) return std::nullopt;
    if (skip(".") && take_digits() == 0) return std::nullopt;
    if (const bool up = skip("e+"); up || skip("e-")) {
      std::uint16_t exponent = 0;
      if (!read_all(text, exponent)) return std::nullopt;
      number.point += up ? exponent : -exponent;
    } else if (!text.empty()) {
      return std::nullopt;
    }
    const std::size_t zeros = number.digits.find_first_not_of('0');
    if (zeros == std::string::npos) return Decimal{};
    number.digits.erase(number.digits.find_last_not_of('0') + 1).erase(0, zeros);
    number.point -= static_cast<int>(zeros);
    return number;
  }

  bool fits(int size, int scale) const {
    return point <= size - scale && std::ssize(digits) - point <= scale;
  }

  void assign_to(std::string& out, int scale) const {
    out.assign(negative ? "-" : "").append(point > 0 ? "" : "0");
    for (int i = std::min(point, 0); i < point + scale; ++i) {
      if (i == point) out += '.';
      out += i >= 0 && i < std::ssize(digits) ? digits[static_cast<std::size_t>(i)] : '0';
    }
  }

  bool operator==(const Decimal&) const = default;
};

// Moves the first element of `json`, which starts at it, to `out`. Databases escape only what they must.
void take_element(std::string_view& json, std::string& out) {
  out.clear();
  std::size_t at = 1;
  if (json.front() != '"') {
    at = std::min(json.find_first_of(kJsonGaps), json.size());
    if (double number = 0; read_all(json.substr(0, at), number)) append_number(out, number);
  } else {
    constexpr std::string_view kEscapes = "bfnrt\"\\/";
    constexpr std::string_view kEscaped = "\b\f\n\r\t\"\\/";
    for (; at + 1 < json.size() && json[at] != '"'; ++at) {
      if (json[at] != '\\') {
        out += json[at];
      } else if (const std::size_t escape = kEscapes.find(json[++at]); escape != std::string_view::npos) {
        out += kEscaped[escape];
      } else if (std::int8_t ascii = 0; read_all(json.substr(at + 1, 4), ascii, 16)) {
        out += static_cast<char>(ascii);
        at += 4;
      } else {
        throw Error("a stored list holds a text that notestream did not write");
      }
    }
    ++at;
  }
  json.remove_prefix(std::min(json.find_first_not_of(kJsonGaps, at), json.size()));
}

// A list of one as its element, and any other as JSON in our own spelling, which a database may have changed.
// Returns whether it is a single value.
bool assign_list_text(std::string& out, std::string_view json) {
  json.remove_prefix(std::min(json.find_first_not_of(kJsonGaps), json.size()));
  std::string element;
  for (out = "["; !json.empty();) {
    const bool quoted = json.front() == '"';
    take_element(json, element);
    if (out.size() == 1 && json.empty()) {
      out = element;
      return true;
    }
    if (out.size() > 1) out += ',';
    if (quoted) append_json_string(out, element);
    if (!quoted) out += element.empty() ? "null" : element;
  }
  out += ']';
  return false;
}

// As SQL Server counts, so that every dialect takes the same texts.
std::ptrdiff_t utf16_length(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80U; }) +
         std::ranges::count_if(text, [](unsigned char c) { return c >= 0xF0U; });
}

Value fit_number(std::string_view text, const PinnedType& pin, const Limits& limits, std::string& scratch) {
  const std::optional<Decimal> decimal = Decimal::parse(text);
  if (!decimal) return {};
  if (pin.kind == Kind::kDecimal) {
    if (!decimal->fits(pin.size, pin.scale)) return {};
    decimal->assign_to(scratch, pin.scale);
    return {.storage = Storage::kDecimal, .text = scratch};
  }
  std::string spelling;
  if (pin.kind == Kind::kInteger) {
    if (!decimal->fits(std::numeric_limits<std::int64_t>::digits10 + 1, 0)) return {};
    decimal->assign_to(spelling, 0);
    std::int64_t integer = 0;
    return read_all(spelling, integer) ? Value::of(integer) : Value{};
  }
  double number = 0;
  if (!read_all(text, number)) return {};
  if (limits.no_subnormal_numbers && std::fpclassify(number) == FP_SUBNORMAL) return {};
  append_number(spelling, number);
  return Decimal::parse(spelling) == decimal ? Value::of(number == 0 ? 0 : number) : Value{};
}

// Leaves `scratch` alone unless the text fits.
Value fit_text(std::string_view text, const PinnedType& pin, const Limits& limits, std::string& scratch) {
  if (pin.kind == Kind::kText)
    return pin.size == 0 || utf16_length(text) <= pin.size ? Value::of(text) : Value{};
  if (loose_type(pin).element == Element::kNumber) return fit_number(text, pin, limits, scratch);
  const Time time = Time::parse(text).value_or(Time{});
  const Value value = Value::of(time);
  const bool held = time.instant() >= limits.earliest && time.instant() <= limits.latest;
  return value.storage == storage_of(pin) && held ? value : Value{};
}

}  // namespace

Storage storage_of(const PinnedType& pin) {
  if (pin.kind == Kind::kInteger) return Storage::kInteger;
  return pin.kind == Kind::kDecimal ? Storage::kDecimal : loose_type(pin).storage();
}

bool fits_all(const PinnedType& pin) {
  return pin.kind == Kind::kList || (pin.kind == Kind::kText && pin.size == 0);
}

Type loose_type(const PinnedType& pin) {
  // In the order of Kind.
  constexpr std::array kElements{Element::kNumber,  Element::kNumber, Element::kNumber, Element::kText,
                                 Element::kInstant, Element::kDate,   Element::kTime,   Element::kText};
  return {.element = kElements[static_cast<std::size_t>(pin.kind)], .list = pin.kind == Kind::kList};
}

Fitted fit(const Value& value, Type from, const PinnedType& pin, const Limits& limits, std::string& scratch) {
  if (pin.kind == Kind::kList) return {.value = widen(value, from, loose_type(pin), scratch)};
  if (value.storage == storage_of(pin) && pin.size == 0) return {.value = value};
  const bool single = !from.list || assign_list_text(scratch, value.text);
  const Value text = from.list ? Value::of(scratch) : widen(value, from, Type{}, scratch);
  const Value fitted = single || fits_all(pin) ? fit_text(text.text, pin, limits, scratch) : Value{};
  return {.value = fitted, .other = fitted.null() ? text : Value{}};
}

}  // namespace notestream::sinks
