#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/time.h"

namespace notestream::formula {

// A Time here is never the zero date, and a number is finite unless an item held another.
using Element = std::variant<std::string_view, double, Time>;

// In the order of Element's alternatives.
enum class Type : std::uint8_t { kText, kNumber, kTime };

// A list of elements of one type, an error, or the empty list of @Nothing. It owns nothing: its elements lie
// in an Arena, and their text there or in the document.
class Value {
 public:
  Value() = default;
  explicit Value(std::span<const Element> elements) : elements_(elements) {}
  static Value error() { return {}; }
  static Value nothing() { return Value({&kBlank, 0}); }
  static Value blank() { return Value({&kBlank, 1}); }
  static Value truth(bool holds) { return Value({holds ? &kOne : &kZero, 1}); }

  bool is_error() const { return elements_.data() == nullptr; }
  bool is(Type type) const { return size() > 0 && elements_[0].index() == static_cast<std::size_t>(type); }
  bool has_type_of(Value other) const { return elements_[0].index() == other[0].index(); }
  bool is_blank() const { return size() == 1 && is(Type::kText) && text().empty(); }
  // Nothing for a value that cannot be a condition. A blank, such as a missing field, is false.
  std::optional<bool> as_condition() const;

  std::size_t size() const { return elements_.size(); }
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }
  Value slice(std::size_t first, std::size_t count) const { return Value(elements_.subspan(first, count)); }
  // Past its end a list repeats its last element, as it does when it is paired with a longer one.
  const Element& operator[](std::size_t index) const { return elements_[std::min(index, size() - 1)]; }
  std::string_view text(std::size_t index = 0) const { return std::get<std::string_view>((*this)[index]); }
  double number(std::size_t index = 0) const { return std::get<double>((*this)[index]); }
  // The number without its fraction, and held within a billion of zero.
  std::int64_t whole(std::size_t index = 0) const;
  const Time& time(std::size_t index = 0) const { return std::get<Time>((*this)[index]); }

  // The steps that it takes to read all of it once.
  std::size_t weight() const;

 private:
  static constexpr Element kBlank{std::string_view("")};
  static constexpr Element kZero{0.0};
  static constexpr Element kOne{1.0};

  std::span<const Element> elements_;
};

// Memory for values, all given back at once. Everyday formulas fit its first block, and so allocate nothing.
// Throws LimitExceeded past kMostValueBytes.
class Arena {
 public:
  Arena();
  void reset();

  // Not yet constructed.
  template <typename T>
  T* allocate(std::size_t count) {
    return static_cast<T*>(take(count * sizeof(T)));
  }
  std::string_view copy(std::string_view text) { return join(text, ""); }
  std::string_view join(std::string_view a, std::string_view b);
  Value single(const Element& element);

 private:
  void* take(std::size_t bytes);

  std::vector<std::byte> first_block_;
  std::pmr::monotonic_buffer_resource memory_;
  std::size_t used_ = 0;
};

class ListBuilder {
 public:
  explicit ListBuilder(Arena& arena, std::size_t expected = 4);

  // An element of another type than the first makes the list an error, and so does an error.
  void add(const Element& element);
  void add_all(Value value);
  // An empty list is a blank.
  Value finish() const;

 private:
  Arena& arena_;
  std::size_t capacity_;
  Element* elements_;
  std::size_t size_ = 0;
  bool failed_ = false;
};

}  // namespace notestream::formula
