#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "proto/event.h"
#include "proto/time.h"

namespace notestream::formula {

struct Options {
  // Whether = and the other comparisons ignore the case of text.
  bool ignore_case = false;
  // The IANA zone of @Today, of date constants and of the parts of an instant.
  std::string time_zone = "UTC";
};

// A compiled Notes selection formula. For one thread at a time.
class Selection {
 public:
  // Throws UsageError: one line with the place of a syntax error, or the name of a function that is refused.
  Selection(std::string_view text, const Options& options);
  Selection(Selection&& other) noexcept;
  Selection& operator=(Selection&& other) noexcept;
  ~Selection();

  enum class Verdict : std::uint8_t { kSelected, kNotSelected, kError };
  // Of the document alone, without regard to responses().
  Verdict evaluate(const Document& document, Instant now);

  // Which responses of a selected document are selected with it: @AllChildren, @AllDescendants.
  enum class Responses : std::uint8_t { kNone, kChildren, kDescendants };
  Responses responses() const;

  // Whether an unchanged document can have another verdict at `b` than at `a`. For a formula that reads only
  // the date, that takes a midnight between them.
  bool clock_matters(Instant a, Instant b) const;

 private:
  class Program;
  std::unique_ptr<Program> program_;
};

}  // namespace notestream::formula
