#include "cdc/sources/rest/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace notestream::rest {
namespace {

constexpr std::size_t kMostElementMb = 1024;
constexpr std::size_t kStartBytes = 4096;

template <typename Value>
std::optional<Value> as(const std::optional<simdjson::dom::element>& element) {
  Value value{};
  if (!element || element->get(value) != simdjson::SUCCESS) return std::nullopt;
  return value;
}

Json json_of(simdjson::simdjson_result<simdjson::dom::element> result) {
  simdjson::dom::element element;
  return result.get(element) == simdjson::SUCCESS ? Json(element) : Json();
}

}  // namespace

Json Json::operator[](std::string_view key) const {
  return element_ ? json_of(element_->at_key(key)) : Json();
}
Json Json::first() const { return element_ ? json_of(element_->at(0)) : Json(); }
std::string_view Json::text() const { return as<std::string_view>(element_).value_or(""); }
std::optional<double> Json::number() const { return as<double>(element_); }
std::optional<bool> Json::boolean() const { return as<bool>(element_); }

std::vector<std::string> Json::texts() const {
  std::vector<std::string> texts;
  if (!text().empty()) texts.emplace_back(text());
  each([&](Json value) { texts.emplace_back(value.text()); });
  return texts;
}

std::string Json::spelling() const {
  if (!element_ || element_->is_null()) return {};
  return is_text() ? std::string(text()) : simdjson::minify(*element_);
}

Json Parser::parse(std::string_view text) {
  return text.empty() ? Json() : json_of(parser_.parse(text.data(), text.size()));
}

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void ArraySplitter::add(std::string_view piece) {
  start_ += piece.substr(0, kStartBytes - start_.size());
  std::size_t begin = 0;
  for (std::size_t at = 0; at < piece.size() && !malformed_; ++at) {
    const char letter = piece[at];
    if (in_string_) {
      in_string_ = escaped_ || letter != '"';
      escaped_ = !escaped_ && letter == '\\';
      continue;
    }
    if (part_ != Part::kElement) {
      step_outside_element(letter);
      begin = at;
    }
    if (letter == '"') {
      in_string_ = true;
    } else if (letter == '{' || letter == '[') {
      ++depth_;
    } else if ((letter == '}' || letter == ']') && --depth_ == array_depth_ + 1 && part_ == Part::kElement) {
      element_ += piece.substr(begin, at + 1 - begin);
      part_ = Part::kBetween;
      take_(element_);
      element_.clear();
    }
  }
  if (part_ == Part::kElement) element_ += piece.substr(begin);
  if (element_.size() > kMostElementMb << 20U)
    throw Error("a document has more than {} MB as JSON, which is the limit", kMostElementMb);
}

void ArraySplitter::step_outside_element(char letter) {
  if (std::string_view(" \t\r\n").find(letter) != std::string_view::npos) return;
  if (part_ == Part::kBetween) {
    if (letter == '{') part_ = Part::kElement;
    if (letter == ']') part_ = Part::kAfter;
    malformed_ = part_ == Part::kBetween && letter != ',';
  } else if (part_ == Part::kBefore && depth_ == array_depth_ && letter == '[') {
    part_ = Part::kBetween;
  } else if (depth_ <= 0) {
    malformed_ = part_ == Part::kAfter || array_depth_ == 0 || letter != '{';
  }
}

}  // namespace notestream::rest
