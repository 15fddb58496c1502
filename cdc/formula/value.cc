#include "cdc/formula/value.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "cdc/formula/limits.h"

namespace notestream::formula {

std::optional<bool> Value::as_condition() const {
  if (is(Type::kNumber)) {
    return std::ranges::any_of(elements_, [](const Element& each) { return std::get<double>(each) != 0; });
  }
  return is_blank() ? std::optional(false) : std::nullopt;
}

std::int64_t Value::whole(std::size_t index) const {
  return static_cast<std::int64_t>(std::fmin(std::fmax(number(index), -1e9), 1e9));
}

std::size_t Value::weight() const {
  // A time may need its zone looked up.
  if (!is(Type::kText)) return is(Type::kTime) ? size() * 8 : size();
  std::size_t bytes = 0;
  for (const Element& each : elements_) bytes += std::get<std::string_view>(each).size();
  return size() + (bytes / 8);
}

Arena::Arena() : first_block_(std::size_t{32} * 1024), memory_(first_block_.data(), first_block_.size()) {}

void Arena::reset() {
  memory_.release();
  used_ = 0;
}

void* Arena::take(std::size_t bytes) {
  if (bytes > kMostValueBytes - used_) throw LimitExceeded();
  used_ += bytes;
  return memory_.allocate(bytes, alignof(Element));
}

std::string_view Arena::join(std::string_view a, std::string_view b) {
  char* text = allocate<char>(a.size() + b.size());
  std::ranges::copy(b, std::ranges::copy(a, text).out);
  return {text, a.size() + b.size()};
}

Value Arena::single(const Element& element) {
  return Value({std::construct_at(allocate<Element>(1), element), 1});
}

ListBuilder::ListBuilder(Arena& arena, std::size_t expected)
    : arena_(arena),
      capacity_(std::max<std::size_t>(expected, 1)),
      elements_(arena.allocate<Element>(capacity_)) {}

void ListBuilder::add(const Element& element) {
  if (size_ > 0 && element.index() != elements_[0].index()) failed_ = true;
  if (size_ == capacity_) {
    capacity_ *= 2;
    auto* larger = arena_.allocate<Element>(capacity_);
    std::uninitialized_copy_n(elements_, size_, larger);
    elements_ = larger;
  }
  std::construct_at(elements_ + size_++, element);
}

void ListBuilder::add_all(Value value) {
  if (value.is_error()) failed_ = true;
  for (const Element& each : value) add(each);
}

Value ListBuilder::finish() const {
  if (failed_) return Value::error();
  return size_ == 0 ? Value::blank() : Value({elements_, size_});
}

}  // namespace notestream::formula
