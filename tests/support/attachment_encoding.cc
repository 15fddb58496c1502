#include "tests/support/attachment_encoding.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "cdc/notes/item_codes.h"
#include "tests/support/notes_encoding.h"

namespace notestream::testing {
namespace {

using notes::Compression;
using U16 = std::uint16_t;
using U32 = std::uint32_t;

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

struct BitWriter {
  std::string out;
  std::uint64_t bits = 0;
  unsigned count = 0;

  void write(std::uint64_t value, unsigned width) {
    bits = (bits << width) | value;
    for (count += width; count >= 8; count -= 8) out += static_cast<char>(bits >> (count - 8));
  }
  std::string finish() {
    write(0, 7);
    return std::move(out);
  }
};

std::string huffman_block(std::string_view bytes) {
  std::array<std::size_t, 257> counts{};
  for (const unsigned char byte : bytes) ++counts.at(byte);
  counts[256] = 1;
  std::multimap<std::size_t, int> roots;
  for (int symbol = 0; symbol <= 256; ++symbol) {
    if (counts.at(symbol) > 0) roots.emplace(counts.at(symbol), symbol);
  }
  // Nodes are numbered downwards, so that the last one made is node 0.
  std::vector<int> tree(2 * (roots.size() - 1));
  for (std::size_t node = roots.size() - 1; node-- > 0;) {
    const auto one = roots.extract(roots.begin());
    const auto zero = roots.extract(roots.begin());
    tree[2 * node] = one.mapped();
    tree[(2 * node) + 1] = zero.mapped();
    roots.emplace(one.key() + zero.key(), -static_cast<int>(node));
  }
  using Code = std::pair<std::uint64_t, unsigned>;
  std::array<Code, 257> of_node{};
  std::array<Code, 257> of_symbol{};
  BitWriter writer;
  put<U16>(writer.out, 2 * tree.size());
  for (std::size_t i = 0; i < tree.size(); ++i) {
    put<std::int16_t>(writer.out, tree[i]);
    const auto [bits, width] = of_node.at(i / 2);
    Code& code = tree[i] < 0 ? of_node.at(-tree[i]) : of_symbol.at(tree[i]);
    code = {(2 * bits) + 1 - (i % 2), width + 1};
  }
  for (const unsigned char byte : bytes) writer.write(of_symbol.at(byte).first, of_symbol.at(byte).second);
  writer.write(of_symbol[256].first, of_symbol[256].second);
  return writer.finish();
}

std::string huffman(std::string_view bytes) {
  constexpr std::size_t kBlock = 100'000;
  U32 sum = 0;
  for (const unsigned char byte : bytes) sum += byte;
  std::string out;
  put<U32>(out, sum);
  for (std::size_t at = 0; at < bytes.size(); at += kBlock) out += huffman_block(bytes.substr(at, kBlock));
  return out;
}

void write_copy(BitWriter& writer, std::size_t distance, std::size_t length) {
  if (distance <= 128) {
    writer.write((0b10U << 7U) + distance - 1, 9);
  } else if (distance <= 1920) {
    writer.write((0b110U << 10U) + distance - 129, 13);
  } else {
    writer.write((0b11111U << 12U) + distance - 1921, 17);
  }
  if (length < 10) {
    writer.write(length - 2, 4);
  } else if (length < 74) {
    writer.write((0b10U << 6U) + length - 10, 8);
  } else {
    writer.write((0b11U << 10U) + length - 74, 12);
  }
}

std::string lz1_chunk(std::string_view bytes) {
  std::vector<U16> after_last(std::size_t{1} << 16U);  // By two bytes, where they were last seen.
  BitWriter writer;
  for (std::size_t at = 0; at < bytes.size();) {
    const auto byte = static_cast<unsigned char>(bytes[at]);
    const auto next = static_cast<unsigned char>(bytes[std::min(at + 1, bytes.size() - 1)]);
    const std::size_t seen = std::exchange(after_last[(byte * 256U) + next], at + 1);
    const std::size_t distance = at + 1 - seen;
    const std::size_t longest =
        seen == 0 || distance > 6015 ? 0 : std::min<std::size_t>(1097, bytes.size() - at);
    std::size_t length = 0;
    while (length < longest && bytes[at + length] == bytes[at + length - distance]) ++length;
    if (length >= 2) {
      write_copy(writer, distance, length);
    } else {
      writer.write(byte, 9);
    }
    at += std::max<std::size_t>(length, 1);
  }
  writer.write(0x1FFFF, 17);
  return writer.finish();
}

std::string lz1(std::string_view bytes) {
  constexpr std::size_t kChunk = 16'384;
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += kChunk) {
    const std::string_view plain = bytes.substr(at, kChunk);
    const std::string packed = lz1_chunk(plain);
    const bool shrinks = packed.size() < plain.size();
    put<U32>(out, std::min(packed.size(), plain.size()));
    put<U32>(out, plain.size());
    put<U16>(out, (shrinks ? 1 : 2) + (at + kChunk >= bytes.size() ? 4 : 0));
    out += shrinks ? packed : plain;
  }
  return out;
}

}  // namespace

Attachment& attach(Document& document, const std::string& name, std::string content) {
  Attachment& attachment = *document.add_attachments();
  attachment.set_name(name);
  attachment.set_size(content.size());
  attachment.set_sha256(sha256_hex(content));
  attachment.set_content(std::move(content));
  return attachment;
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(unsigned_bytes(bytes), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string compressed(Compression compression, std::string_view bytes) {
  if (compression == Compression::kHuffman) return huffman(bytes);
  return compression == Compression::kLz1 ? lz1(bytes) : std::string(bytes);
}

Item to_file_item(const Attachment& attachment, Compression compression, std::uint32_t object_id) {
  const std::string name = to_lmbcs(attachment.name());
  std::string value(36, '\0');
  put_at<U32>(value, 2, object_id);
  put_at<U16>(value, 6, name.size());
  put_at<U16>(value, 10, compression);
  put_at<U32>(value, 16, attachment.content().empty() ? attachment.size() : attachment.content().size());
  const auto put_time = [&](std::size_t at, const google::protobuf::Timestamp& time) {
    put_at<std::uint64_t>(value, at, to_timedate(Time::of(instant_of(time))));
  };
  if (attachment.has_created()) put_time(20, attachment.created());
  if (attachment.has_modified()) put_time(28, attachment.modified());
  Item item;
  item.set_name("$FILE");
  item.set_type(Item::OPAQUE);
  item.set_raw_type(notes::item_type::kObject);
  item.set_raw(value + name);
  item.set_summary(true);
  item.set_seal(attachment.unavailable() == v1::ENCRYPTED);
  return item;
}

std::string to_object(const Attachment& attachment, Compression compression) {
  std::string object(115, '\0');
  object += attachment.unavailable() == v1::AVAILABLE ? compressed(compression, attachment.content())
                                                      : "not the content of the attachment";
  const std::string_view payload = std::string_view(object).substr(115);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (attachment.unavailable() != v1::DAMAGED) SHA1(unsigned_bytes(payload), payload.size(), digest.data());
  const std::size_t size = payload.size() + (attachment.unavailable() == v1::EXTERNAL ? 1000 : 0);
  put_at<U16>(object, 0, 0x1B);
  put_at<U32>(object, 2, object.size());
  object.replace(24, 48, fmt::format("{:02X}{:08X}", fmt::join(digest, ""), size));
  return object;
}

bool needs_seal(const Document& document) {
  const auto is_encrypted = [](const auto& part) { return part.unavailable() == v1::ENCRYPTED; };
  return std::ranges::any_of(document.items(),
                             [](const Item& item) { return item.type() == Item::UNAVAILABLE; }) ||
         std::ranges::any_of(document.attachments(), is_encrypted);
}

}  // namespace notestream::testing
