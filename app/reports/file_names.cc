#include "app/reports/file_names.h"

#include <glib.h>

#include <algorithm>
#include <array>

#include "base/handle.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

using Text = Handle<char, g_free>;

// File systems allow 255, but Windows allows a whole path little more.
constexpr std::size_t kNameBytes = 120;
constexpr std::size_t kEndingBytes = 16;

Text valid_utf8(std::string_view text) {
  return Text(g_utf8_make_valid(std::string(text).c_str(), std::ssize(text)));
}

std::string replaced(std::string_view text, bool (*unwanted)(gunichar), char replacement) {
  std::string out;
  const Text valid = valid_utf8(text);
  for (const char* at = valid.get(); *at != '\0';) {
    const char* const next = g_utf8_find_next_char(at, nullptr);
    out += unwanted(g_utf8_get_char(at)) ? std::string_view(&replacement, 1) : std::string_view(at, next);
    at = next;
  }
  return out;
}

bool breaks_line(gunichar c) { return g_unichar_iscntrl(c) != 0 || c == U'\u2028' || c == U'\u2029'; }

// The marks that turn the direction of writing can disguise a file's ending.
bool is_illegal(gunichar c) {
  return std::u32string_view(U"<>:\"/\\|?*").find(c) != std::u32string_view::npos ||
         (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

// With any ending. The key has made a plain digit of the one in COM¹.
bool is_windows_device(std::string_view name) {
  std::string stem = file_name_key(name.substr(0, name.find('.')));
  stem.erase(stem.find_last_not_of(' ') + 1);
  if (stem.size() == 4 && g_ascii_isdigit(stem.back())) stem.back() = '1';
  constexpr std::array kDevices{"con", "prn", "aux", "nul", "com1", "lpt1", "conin$", "conout$"};
  return std::ranges::count(kDevices, stem) > 0;
}

}  // namespace

std::string one_line(std::string_view text) {
  std::string line = replaced(text, breaks_line, ' ');
  line.erase(line.find_last_not_of(' ') + 1);
  return line.erase(0, line.find_first_not_of(' '));
}

std::string safe_file_name(std::string_view name, std::string_view tail) {
  std::string stem = replaced(one_line(name), is_illegal, '_');
  stem.erase(stem.find_last_not_of(". ") + 1);
  if (stem.empty() || stem.starts_with('.') || is_windows_device(stem)) stem.insert(0, "_");
  const std::size_t dot = stem.rfind('.');
  const std::string ending =
      dot != std::string::npos && stem.size() - dot <= kEndingBytes ? stem.substr(dot) : "";
  const std::size_t room = kNameBytes - ending.size() - tail.size();
  stem.resize(stem.size() - ending.size());
  if (stem.size() > room) {
    stem.erase(static_cast<std::size_t>(g_utf8_find_prev_char(stem.data(), &stem[room + 1]) - stem.data()));
    stem.back() = stem.back() == '.' || stem.back() == ' ' ? '_' : stem.back();
  }
  return stem.append(tail).append(ending);
}

std::string file_name_key(std::string_view name) {
  const Text upper(g_utf8_strup(valid_utf8(name).get(), -1));
  const Text folded(g_utf8_casefold(upper.get(), -1));
  return Text(g_utf8_normalize(folded.get(), -1, G_NORMALIZE_NFKD)).get();
}

bool has_ending(const std::filesystem::path& path, std::string_view ending) {
  return same_name(path.extension().native(), ending);
}

}  // namespace notestream::app
