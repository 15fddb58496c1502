#include "tests/support/notes_encoding.h"

#include <unicode/unistr.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "cdc/notes/item_codes.h"
#include "proto/unid.h"
#include "tests/support/attachment_encoding.h"

namespace notestream::testing {
namespace {

namespace type = notes::item_type;
namespace flag = notes::item_flag;

void put_time(std::string& out, const std::string& text) {
  const std::optional<Time> time = Time::parse(text);
  if (!time) throw Error("{} is not a time", text);
  put<std::uint64_t>(out, to_timedate(*time));
}

std::string text_list(const Item& item) {
  std::string lengths;
  std::string texts;
  put<std::uint16_t>(lengths, item.texts_size());
  for (const std::string& text : item.texts()) {
    const std::string stored = to_lmbcs(text);
    put<std::uint16_t>(lengths, stored.size());
    texts += stored;
  }
  return lengths + texts;
}

std::string numbers_and_times(const Item& item) {
  std::string out;
  if (item.type() == Item::NUMBER_LIST || item.type() == Item::TIME_LIST) {
    put<std::uint16_t>(out, item.numbers_size() + item.times_size());
    put<std::uint16_t>(out, item.number_ranges_size() + item.time_ranges_size());
  }
  for (const double number : item.numbers()) put<double>(out, number);
  for (const v1::NumberRange& range : item.number_ranges()) {
    put<double>(out, range.start());
    put<double>(out, range.end());
  }
  for (const std::string& time : item.times()) put_time(out, time);
  for (const v1::TimeRange& range : item.time_ranges()) {
    put_time(out, range.start());
    put_time(out, range.end());
  }
  return out;
}

std::vector<std::string> cd_records(std::string_view text) {
  constexpr std::size_t kLongestRun = 5000;
  constexpr std::size_t kFullItem = 40'000;
  std::vector<std::string> pieces(1);
  while (!text.empty()) {
    if (pieces.back().size() > kFullItem) pieces.emplace_back();
    std::string& out = pieces.back();
    if (text.starts_with('\n')) {
      out += "\x81\x02";
      text.remove_prefix(1);
      continue;
    }
    std::size_t size = std::min({text.find('\n'), text.size(), kLongestRun});
    while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80) ++size;
    const std::string run = to_lmbcs(text.substr(0, size));
    out += "\x85\xFF";
    put<std::uint16_t>(out, 8 + run.size());
    out.append(4, '\0').append(run).append(run.size() % 2, '\0');
    text.remove_prefix(size);
  }
  return pieces;
}

StoredValue without_flags(const Item& item) {
  switch (item.type()) {
    case Item::TEXT:
      return {.type = type::kText, .pieces = {to_lmbcs(item.texts().at(0))}};
    case Item::TEXT_LIST:
      return {.type = type::kTextList, .pieces = {text_list(item)}};
    case Item::NUMBER:
      return {.type = type::kNumber, .pieces = {numbers_and_times(item)}};
    case Item::NUMBER_LIST:
      return {.type = type::kNumberList, .pieces = {numbers_and_times(item)}};
    case Item::TIME:
      return {.type = type::kTime, .pieces = {numbers_and_times(item)}};
    case Item::TIME_LIST:
      return {.type = type::kTimeList, .pieces = {numbers_and_times(item)}};
    case Item::RICH_TEXT:
      return {.type = type::kComposite, .pieces = cd_records(item.texts().at(0))};
    case Item::REFERENCE: {
      std::string list;
      put<std::uint16_t>(list, item.texts_size());
      for (const std::string& unid : item.texts()) list += to_stored_unid(unid);
      return {.type = type::kReferenceList, .pieces = {list}};
    }
    case Item::UNAVAILABLE:
      return {.type = type::kText, .flags = flag::kSeal, .pieces = {""}};
    default:
      return {.type = static_cast<std::uint16_t>(item.raw_type()), .pieces = {item.raw()}};
  }
}

}  // namespace

std::uint64_t to_timedate(const Time& time) {
  if (time == Time{}) return 0;
  const std::uint64_t day = time.date ? time.date->time_since_epoch().count() + 2'440'588 : 0xFFFF'FFFF;
  return (day << 32U) | static_cast<std::uint64_t>(time.clock ? time.clock->count() : 0xFFFF'FFFF);
}

// Beyond ASCII it uses the group that holds UTF-16, high byte first.
std::string to_lmbcs(std::string_view utf8) {
  if (std::ranges::all_of(utf8, [](signed char c) { return c >= ' '; })) return std::string(utf8);
  const auto wide = icu::UnicodeString::fromUTF8(utf8);
  std::string out;
  for (int i = 0; i < wide.length(); ++i) {
    const unsigned unit = wide[i];
    const auto high = static_cast<char>(unit >> 8U);
    const auto low = static_cast<char>(unit);
    if (unit == '\n' || (unit >= ' ' && unit < 0x80)) {
      out += unit == '\n' ? '\0' : low;
    } else {
      out += {'\x14', low == 0 ? '\xF6' : high, low == 0 ? high : low};
    }
  }
  return out;
}

std::string to_stored_unid(std::string_view text) {
  const std::optional<Unid> unid = Unid::parse(text);
  if (!unid) throw Error("{} is not a UNID", text);
  return std::string(Unid::from_stored(unid->bytes()).bytes());  // The change of order undoes itself.
}

std::string to_cx(std::string_view bytes) {
  std::string out;
  std::uint64_t bits = 4;
  unsigned count = 3;
  const auto write = [&](std::uint64_t value, unsigned width) {
    bits |= value << count;
    for (count += width; count >= 8; count -= 8, bits >>= 8U) out += static_cast<char>(bits);
  };
  while (!bytes.empty()) {
    write(std::uint64_t{static_cast<unsigned char>(bytes[0])} << 1U, 9);
    std::size_t run = std::min({bytes.find_first_not_of(bytes[0]), bytes.size(), std::size_t{1} << 23U});
    if (run > 300) {
      const unsigned width = std::bit_width(run - 2) - 1;
      write(0b01, 2);
      write(1U << (width - 1), width);
      write(run - 2 - (1U << width), width);
      write(0b11, 9);  // From 1 byte back.
    } else {
      run = 1;
    }
    bytes.remove_prefix(run);
  }
  write(0b00000001'10000000'01, 18 + 7);  // The end mark, and enough to fill the last byte.
  return out;
}

StoredValue to_stored(const Item& item) {
  StoredValue value = without_flags(item);
  const auto set = [&](bool on, std::uint16_t bit) { value.flags |= on ? bit : 0U; };
  set(item.summary(), flag::kSummary);
  set(item.names(), flag::kNames);
  set(item.readers(), flag::kReaders);
  set(item.authors(), flag::kAuthors);
  set(item.protected_(), flag::kProtected);
  set(item.sign(), flag::kSign);
  set(item.seal(), flag::kSeal);
  return value;
}

std::vector<Item> implied_items(const Document& document) {
  std::vector<Item> items;
  const auto imply = [&](const char* name, Item::Type type, const std::string& text) {
    if (find_item(document, name) != nullptr) return;
    Item& item = items.emplace_back();
    item.set_name(name);
    item.set_type(type);
    item.set_summary(true);
    item.add_texts(text);
  };
  const Place& place = document.place();
  if (place.kind() == Place::PROFILE) {
    imply("$Name", Item::TEXT,
          fmt::format("$profile_{:03}{}_{}", to_lmbcs(place.form()).size(), place.form(),
                      document.profile_key()));
  } else if (!place.form().empty()) {
    imply("Form", Item::TEXT, place.form());
  }
  if (place.kind() == Place::CONFLICT) imply("$Conflict", Item::TEXT, "");
  if (!document.parent_unid().empty()) imply("$REF", Item::REFERENCE, document.parent_unid());
  if (needs_seal(document)) {
    Item& item = items.emplace_back();
    item.set_name("$SealData");
    item.set_type(Item::OPAQUE);
    item.set_raw_type(notes::item_type::kSealData);
    item.set_raw("ciphertext");
  }
  return items;
}

}  // namespace notestream::testing
