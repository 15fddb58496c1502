#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/event.h"
#include "state/ledger.h"

namespace notestream::cdc {

// The hashes of one document at a time, which the ledger keeps in place of its content.
class Digest {
 public:
  explicit Digest(state::Ledger& ledger) : ledger_(ledger) {}

  // Leaves the document as it was. The result is equal on every replica for one revision with one content.
  std::uint64_t take(Document& document);

  // The document that was last taken, encoded without the content of its attachments.
  std::string_view bytes() const { return bytes_; }

  // Puts the hashes of the document that was last taken in `entry`. With `changed`, first lists the items
  // that differ from those that the entry had.
  void store(const Document& document, state::Entry& entry,
             google::protobuf::RepeatedPtrField<std::string>* changed = nullptr);

 private:
  void hash_items(const Document& document);

  state::Ledger& ledger_;
  std::string bytes_;
  std::uint64_t hash_ = 0;

  struct Named {
    std::uint32_t name;
    int start;  // Keeps the items of one name in order.
    std::uint32_t hash;
  };
  std::vector<Named> items_;  // Sorted by name, one for each.
  // The names at each position of the last document, with their numbers: the next one mostly has the same.
  std::vector<std::pair<std::string, std::uint32_t>> last_names_;
};

}  // namespace notestream::cdc
