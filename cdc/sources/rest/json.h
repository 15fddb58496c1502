#pragma once

#include <simdjson.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace notestream::rest {

// A JSON value, or none. Asked for what it is not, it gives nothing. Valid until its parser's next parse().
class Json {
 public:
  Json() = default;
  explicit Json(simdjson::dom::element element) : element_(element) {}

  explicit operator bool() const { return element_.has_value(); }
  bool is_null() const { return !element_ || element_->is_null(); }
  bool is_text() const { return element_ && element_->is_string(); }
  bool is_array() const { return element_ && element_->is_array(); }
  bool is_object() const { return element_ && element_->is_object(); }

  Json operator[](std::string_view key) const;
  Json first() const;
  std::string_view text() const;
  std::optional<double> number() const;
  std::optional<bool> boolean() const;
  // The texts in an array, or a text alone.
  std::vector<std::string> texts() const;
  // A text as it is, and anything else as JSON.
  std::string spelling() const;

  template <typename Take>
  void each(Take take) const {
    simdjson::dom::array array;
    if (!element_ || element_->get(array) != simdjson::SUCCESS) return;
    for (const simdjson::dom::element value : array) take(Json(value));
  }

  template <typename Take>
  void each_member(Take take) const {
    simdjson::dom::object object;
    if (!element_ || element_->get(object) != simdjson::SUCCESS) return;
    for (const auto member : object) take(member.key, Json(member.value));
  }

 private:
  std::optional<simdjson::dom::element> element_;
};

class Parser {
 public:
  // None unless `text` is valid.
  Json parse(std::string_view text);

 private:
  simdjson::dom::parser parser_;
};

// `text` as a JSON string.
std::string quote(std::string_view text);

// Cuts an array of objects, which comes in pieces, into its elements. It keeps no more than one of them.
class ArraySplitter {
 public:
  // Whether the array is the whole text, or a member of an object that is.
  enum class Nesting : std::uint8_t { kNone, kInObject };
  using Take = std::function<void(std::string_view element)>;

  ArraySplitter(Nesting nesting, Take take)
      : array_depth_(nesting == Nesting::kNone ? 0 : 1), take_(std::move(take)) {}

  void add(std::string_view piece);
  // Whether the text so far is one whole array, and nothing else.
  bool complete() const { return part_ == Part::kAfter && depth_ == 0 && !malformed_; }
  // The text's first bytes, which say why when it is no array.
  const std::string& start() const { return start_; }

 private:
  enum class Part : std::uint8_t { kBefore, kBetween, kElement, kAfter };

  void step_outside_element(char letter);

  int array_depth_;
  Take take_;
  Part part_ = Part::kBefore;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool malformed_ = false;
  std::string element_;
  std::string start_;
};

}  // namespace notestream::rest
