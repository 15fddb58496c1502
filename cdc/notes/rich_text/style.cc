#include "cdc/notes/rich_text/style.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "proto/text.h"

namespace notestream::notes {
namespace {

// What stands in where the reader lacks the font.
std::string_view generic_family(std::string_view font) {
  const std::string folded = fold_name(font);
  const auto has = [&](std::string_view word) { return folded.find(word) != std::string::npos; };
  if (has("courier") || has("mono") || has("consol")) return "monospace";
  if (has("sans")) return "sans-serif";
  return has("times") || has("serif") || has("roman") || has("georgia") ? "serif" : "sans-serif";
}

void append_font(std::string& html, std::string_view font) {
  html += "font-family:";
  if (font == "serif" || font == "monospace" || font == "sans-serif") {
    html += font;
  } else {
    if (font.size() <= kLongestFontName) {
      html += '\'';
      std::ranges::copy_if(font, std::back_inserter(html), [](unsigned char c) {
        return c >= 0x80 || c == ' ' || c == '-' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
               (c >= 'A' && c <= 'Z');
      });
      html += "',";
    }
    html += generic_family(font);
  }
  html += ';';
}

}  // namespace

void append_escaped(std::string& html, std::string_view text) {
  while (!text.empty()) {
    const auto* const special = std::ranges::find_if(
        text, [](unsigned char c) { return c < ' ' || c == '&' || c == '<' || c == '>' || c == '"'; });
    html.append(text.begin(), special);
    if (special == text.end()) return;
    if (*special == '&') html += "&amp;";
    if (*special == '<') html += "&lt;";
    if (*special == '>') html += "&gt;";
    if (*special == '"') html += "&quot;";
    if (*special == '\t' || *special == '\n') html += *special;
    text = {special + 1, text.end()};
  }
}

void append_css(std::string& html, const TextStyle& style) {
  constexpr unsigned kDefaultPoints = 10;
  const auto has = [&](unsigned effect) { return (style.effects & effect) != 0; };
  if (!style.font.empty()) append_font(html, style.font);
  unsigned points = style.points == 0 ? kDefaultPoints : style.points;
  if (has(TextStyle::kSuperscript | TextStyle::kSubscript)) {
    html += has(TextStyle::kSuperscript) ? "vertical-align:super;" : "vertical-align:sub;";
    points -= points / 4;
  }
  if (points != kDefaultPoints) html += fmt::format("font-size:{}pt;", points);
  if (style.colour.value_or(0) != 0) {
    html += fmt::format("color:#{:06x};", style.colour.value_or(0));
  }
  if (has(TextStyle::kBold)) html += "font-weight:bold;";
  if (has(TextStyle::kItalic)) html += "font-style:italic;";
  if (has(TextStyle::kUnderline | TextStyle::kStrikethrough)) {
    html += "text-decoration:";
    if (has(TextStyle::kUnderline)) html += " underline";
    if (has(TextStyle::kStrikethrough)) html += " line-through";
    html += ';';
  }
}

std::string_view list_marker_css(ListKind kind) {
  static constexpr auto kMarkers = std::to_array<std::string_view>(
      {"none", "disc", "circle", "square", "'\u2611 '", "'\u2610 '", "decimal", "upper-alpha", "lower-alpha",
       "upper-roman", "lower-roman"});
  return kMarkers.at(static_cast<std::size_t>(kind));
}

std::string link_attribute(std::string_view url) {
  static constexpr auto kSafe =
      std::to_array<std::string_view>({"http:", "https:", "ftp:", "mailto:", "tel:", "notes:", "#"});
  url.remove_prefix(std::min(url.find_first_not_of(" \t\r\n"), url.size()));
  const auto starts_with = [&](std::string_view start) {
    return url.size() >= start.size() &&
           std::ranges::equal(url.substr(0, start.size()), start,
                              [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
  };
  // Notes takes a bare host name for a web address.
  const std::string_view host = url.substr(0, url.find_first_of("/?#"));
  const bool is_host = host.find('.') != std::string_view::npos && !host.starts_with('.') &&
                       host.find_first_of(":\\ @") == std::string_view::npos;
  std::string attribute = "title=\"";
  if (std::ranges::any_of(kSafe, starts_with)) {
    attribute = "href=\"";
  } else if (is_host) {
    attribute = "href=\"http://";
  }
  append_escaped(attribute, url);
  return attribute + '"';
}

std::string notes_url(std::string_view replica, std::string_view view, std::string_view document) {
  const auto is_set = [](std::string_view id) { return id.find_first_not_of('0') != std::string_view::npos; };
  if (replica.empty()) replica = "0000000000000000";  // The database that holds the link.
  if (is_set(document)) return fmt::format("notes:///{}/{}/{}", replica, is_set(view) ? view : "0", document);
  return is_set(view) ? fmt::format("notes:///{}/{}", replica, view) : fmt::format("notes:///{}", replica);
}

}  // namespace notestream::notes
