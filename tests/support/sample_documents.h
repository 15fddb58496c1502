#pragma once

#include <cstdint>

#include "proto/event.h"
#include "proto/unid.h"

namespace notestream::testing {

// An invented sales database of any size. Each document has 25 items with about 700 bytes of values: text,
// numbers, instants, dates and lists. An item has one type throughout. Every result is a pure function of
// the seed and the arguments.
class SampleDocuments {
 public:
  static constexpr int kItems = 25;
  static constexpr int kMostForms = 4;

  // Documents take turns among the first `forms` of Order, Invoice, Ticket and Contract.
  explicit SampleDocuments(std::uint64_t seed = 1, int forms = kMostForms);

  // Looks random, and differs for each number.
  Unid unid(std::uint64_t number) const;

  // Replaces `out` and reuses its memory. Revisions count from 0; a later one keeps the UNID, the form and
  // the creation time, and has other values, a higher sequence number and a later edit.
  void fill(Document& out, std::uint64_t number, std::uint32_t revision = 0) const;
  Document make(std::uint64_t number, std::uint32_t revision = 0) const;

 private:
  std::uint64_t seed_;
  int forms_;
};

}  // namespace notestream::testing
