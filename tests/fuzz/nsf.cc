// An input that starts as a database does is one, and gets its checksums put right. Any other is a single
// note, which reaches the decoders of values and attachments in far fewer bytes.

#include <cstring>

#include "cdc/sources/nsf/cx.h"
#include "cdc/sources/nsf/scans.h"
#include "tests/fuzz/input_file.h"
#include "tests/fuzz/readable.h"

namespace notestream::cdc::nsf {
namespace {

constexpr auto kAll = notes::Attachments::Wanted::kAll;

struct Reader final : Visitor {
  bool listed(const Note& note) override { return note.state == Note::State::kLive; }
  void read(const Note& /*note*/, Document& document) override { fuzz::require_readable(document); }
  void unreadable(const Note& /*note*/, std::string_view /*reason*/) override {}
};

void put_checksum(std::string& file, std::size_t start, std::size_t size) {
  const std::uint32_t sum = xor32(slice(file, start, size));
  if (file.size() - start - size >= sizeof sum) std::memcpy(&file[start + size], &sum, sizeof sum);
}

// The header has the block's position at `position_at`. The block has its size at `size_at`.
void fix_block(std::string& file, std::size_t position_at, std::size_t header_size, std::size_t size_at) {
  const std::size_t start = offset_of(u32_at(file, position_at));
  const std::string_view block = slice(file, start, u32_at(file, start + size_at));
  const std::uint32_t sum = xor32(slice(block, header_size, block.size() - header_size - 12));
  std::memcpy(&file[start + block.size() - sizeof sum], &sum, sizeof sum);
}

void read_database(std::string bytes) {
  try {
    put_checksum(bytes, offset_of(u32_at(bytes, 628)), 54);
    fix_block(bytes, 628, 66, 14);
    fix_block(bytes, 560, 100, 64);
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): the reader must refuse it as it is.
  }
  const auto file = DatabaseFile::open(fuzz::input_file(bytes));
  Reader reader;
  Task task;
  Walker walker(*file, reader, task, kAll);
  Cursor next;
  if (file->header().left_open) {
    scan_open_file(*file, walker, task);
  } else {
    scan_closed_file(*file, walker, task, {}, std::nullopt, next);
  }
}

// A count of items; for each a u16 type, flags and size, and the value; then the stored bytes of every file.
void read_note(ByteReader input) {
  notes::DocumentBuilder builder;
  Document document;
  builder.begin(document);
  for (unsigned count = u8_at(input.take(1), 0) % 8; count > 0; --count) {
    const std::uint16_t type = input.u16();
    const std::uint16_t flags = input.u16();
    builder.add_stored(flags % 3 == 0 ? "Form" : "Body", type, flags, input.take(input.u16()));
  }
  builder.read_attachments(kAll, [&](const auto& /*file*/, const auto& expand) {
    ByteReader stored = input;
    expand(stored.rest().size(),
           [&] { return stored.take(std::min<std::size_t>(stored.rest().size(), 61)); });
    return v1::AVAILABLE;
  });
  builder.finish(notes::DocumentBuilder::NoteKind::kDocument);
  fuzz::require_readable(document);
  std::string plain;
  append_cx(plain, input.rest(), 65'536);
}

}  // namespace
}  // namespace notestream::cdc::nsf

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace nsf = notestream::cdc::nsf;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with('\x1A')) {
      nsf::read_database(std::string(input));
    } else {
      nsf::read_note(nsf::ByteReader(input));
    }
  } catch (const notestream::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
