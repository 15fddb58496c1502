#include "cdc/notes/encryption.h"

#include <algorithm>
#include <string>
#include <unordered_set>

#include "cdc/notes/item_codes.h"
#include "proto/text.h"

namespace notestream::notes {
namespace {

bool is_seal_data(const Item& item) {
  if (item.type() != Item::OPAQUE && item.type() != Item::ERROR && item.type() != Item::UNAVAILABLE)
    return false;
  const std::uint32_t type = item.raw_type();
  return type == item_type::kSeal || type == item_type::kSealData || type == item_type::kSealList ||
         type == item_type::kSeal2 || same_name(item.name(), "$Seal") || same_name(item.name(), "$SealData");
}

void mark_encrypted(Item& item) {
  item.clear_texts();
  item.clear_numbers();
  item.clear_times();
  item.clear_number_ranges();
  item.clear_time_ranges();
  item.clear_raw();
  item.clear_raw_type();
  item.clear_mime();
  item.set_type(Item::UNAVAILABLE);
  item.set_unavailable(v1::ENCRYPTED);
}

}  // namespace

bool has_seal_data(const Document& document) { return std::ranges::any_of(document.items(), is_seal_data); }

void mark_encrypted_items(Document& document, Tally& tally) {
  auto& items = *document.mutable_items();
  const bool sealed = has_seal_data(document);
  const auto is_encrypted = [sealed](const Item& item) {
    return item.unavailable() == v1::ENCRYPTED || (sealed && item.seal());
  };
  if (!sealed && std::ranges::none_of(items, is_encrypted)) return;

  std::unordered_set<std::string> names;
  int kept = 0;
  for (int i = 0; i < items.size(); ++i) {
    Item& item = items[i];
    if (is_seal_data(item)) continue;
    if (is_encrypted(item)) {
      if (item.readers()) document.set_readers_unknown(true);
      if (!names.insert(fold_name(item.name())).second) continue;
      mark_encrypted(item);
    }
    items.SwapElements(kept++, i);
  }
  items.DeleteSubrange(kept, items.size() - kept);
  if (names.empty()) {
    Item& item = *items.Add();
    item.set_name(*names.insert("$SealData").first);
    mark_encrypted(item);
  }
  tally.add("encrypted_items", names.size());
}

}  // namespace notestream::notes
