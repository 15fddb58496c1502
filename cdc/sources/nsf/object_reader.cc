#include "cdc/sources/nsf/object_reader.h"

#include <algorithm>
#include <cctype>

#include "cdc/notes/sha.h"
#include "proto/text.h"

namespace notestream::cdc::nsf {
namespace {

constexpr std::size_t kWindowSize = std::size_t{256} << 10U;

struct Payload {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string sha1;  // In hex, or empty.
};

// An object is a signature, its u32 size and more header, and then the payload. Up to ODS 48 that is 07 00
// and 22 bytes. Later it is 1B 00 and 115, with the payload's SHA-1 at 24 and its size at 64, both in hex.
Payload find_payload(const Storage& storage, std::uint64_t offset, std::string& buffer) {
  const std::uint16_t signature = u16_at(storage.read(offset, 6, buffer), 0);
  const std::uint32_t size = u32_at(buffer, 2);
  const std::size_t header_size = signature == 0x1B ? 115 : 22;
  if ((signature != 0x1B && signature != 0x07) || size < header_size) throw Malformed("it is no object");
  storage.require(offset, size);
  Payload payload{.offset = offset + header_size, .size = size - header_size};
  if (signature == 0x07) return payload;
  const std::string_view check = storage.read(offset + 24, 48, buffer);
  if (std::ranges::none_of(check, [](unsigned char c) { return std::isxdigit(c) != 0; })) return payload;
  if (!same_name(check.substr(40), fmt::format("{:08X}", payload.size))) {
    throw Malformed("an object has the wrong size");
  }
  payload.sha1 = check.substr(0, 40);
  return payload;
}

}  // namespace

v1::Unavailable ObjectReader::fetch(const notes::StoredFile& stored,
                                    const notes::Attachments::Expand& expand) {
  // What DAOS leaves in the file is not known, beyond that it is not the attachment.
  v1::Unavailable result = file_->header().uses_daos ? v1::EXTERNAL : v1::DAMAGED;
  try {
    result = read(stored.object_id, expand);
  } catch (const PastEnd&) {
    result = v1::DAMAGED;
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): `result` says it.
  }
  if (result == v1::DAMAGED && file_->header().left_open) {
    throw Error("one of its attachments was not yet written when the file was copied");
  }
  return result;
}

v1::Unavailable ObjectReader::read(std::uint32_t id, const notes::Attachments::Expand& expand) {
  const Storage& storage = file_->storage();
  Payload payload = find_payload(storage, offset_of(file_->object_position(id)), window_);
  notes::Sha sha1(notes::Sha::Kind::kSha1);
  const notes::NextWindow next = [&] {
    task_->throw_if_stopped();
    storage.read(payload.offset, std::min<std::uint64_t>(payload.size, kWindowSize), window_);
    payload.offset += window_.size();
    payload.size -= window_.size();
    if (!payload.sha1.empty()) sha1.add(window_);
    return std::string_view(window_);
  };
  const auto digest_holds = [&] {
    if (payload.sha1.empty()) return true;
    while (payload.size > 0) next();
    return same_name(sha1.hex(), payload.sha1);
  };
  try {
    expand(payload.size, next);
  } catch (const Malformed&) {
    if (file_->header().uses_daos && digest_holds()) throw;
    return v1::DAMAGED;
  }
  return digest_holds() ? v1::AVAILABLE : v1::DAMAGED;
}

}  // namespace notestream::cdc::nsf
