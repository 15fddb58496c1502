#include "cdc/detector/digest.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <xxhash.h>

#include <algorithm>

namespace notestream::cdc {

std::uint64_t Digest::take(Document& document) {
  constexpr std::size_t kLargestKept = 4U << 20U;
  if (bytes_.capacity() > kLargestKept) bytes_ = std::string();
  // An attachment's digest stands for its content, which is set aside meanwhile.
  std::vector<std::string> contents;
  auto& attachments = *document.mutable_attachments();
  for (Attachment& attachment : attachments) contents.emplace_back().swap(*attachment.mutable_content());
  document.SerializeToString(&bytes_);
  for (int i = 0; i < attachments.size(); ++i) attachments[i].mutable_content()->swap(contents[i]);
  return hash_ = XXH3_64bits(bytes_.data(), bytes_.size());
}

// From the serialised document, which saves serialising each item again.
void Digest::hash_items(const Document& document) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes_.data()),
                                               static_cast<int>(bytes_.size()));
  items_.clear();
  last_names_.resize(std::max<std::size_t>(last_names_.size(), document.items_size()),
                     {std::string(1, '\0'), 0});
  int position = 0;
  while (const std::uint32_t tag = input.ReadTag()) {
    const int start = input.CurrentPosition();
    if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      WireFormatLite::SkipField(&input, tag);
      continue;
    }
    // Unlike SkipField(), these calls are inlined.
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) break;
    std::uint32_t name = 0;
    if (WireFormatLite::GetTagFieldNumber(tag) == Document::kItemsFieldNumber) {
      auto& last = last_names_[position];
      const std::string& spelling = document.items(position++).name();
      if (last.first != spelling) last = {spelling, ledger_.name_number(spelling)};
      name = last.second;
    } else if (WireFormatLite::GetTagFieldNumber(tag) == Document::kAttachmentsFieldNumber) {
      name = ledger_.name_number("$FILE");
    } else {
      continue;
    }
    items_.push_back(
        {name, start,
         static_cast<std::uint32_t>(XXH3_64bits(&bytes_[start], input.CurrentPosition() - start))});
  }
  if (!std::ranges::is_sorted(items_, {}, &Named::name))
    std::ranges::sort(items_, {}, [](const Named& item) { return std::pair(item.name, item.start); });
  std::size_t kept = 0;
  for (const Named item : items_) {
    if (kept > 0 && items_[kept - 1].name == item.name) {
      items_[kept - 1].hash = (items_[kept - 1].hash * 31) + item.hash;
    } else {
      items_[kept++] = item;
    }
  }
  items_.resize(kept);
}

void Digest::store(const Document& document, state::Entry& entry,
                   google::protobuf::RepeatedPtrField<std::string>* changed) {
  hash_items(document);
  if (changed != nullptr) {
    const auto report = [&](std::uint32_t name) { *changed->Add() = ledger_.name(name); };
    const int known = std::min(entry.item_names_size(), entry.item_hashes_size());
    int old = 0;
    for (const Named& item : items_) {
      for (; old < known && entry.item_names(old) < item.name; ++old) report(entry.item_names(old));
      const bool was_there = old < known && entry.item_names(old) == item.name;
      if (!was_there || entry.item_hashes(old) != item.hash || entry.in_flight()) report(item.name);
      if (was_there) ++old;
    }
    for (; old < known; ++old) report(entry.item_names(old));
  }
  entry.set_content_hash(hash_);
  entry.clear_item_names();
  entry.clear_item_hashes();
  for (const Named& item : items_) {
    entry.add_item_names(item.name);
    entry.add_item_hashes(item.hash);
  }
}

}  // namespace notestream::cdc
