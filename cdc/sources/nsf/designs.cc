#include "cdc/sources/nsf/designs.h"

#include <map>

#include "base/log.h"
#include "cdc/sources/nsf/item_reader.h"

namespace notestream::cdc::nsf {

std::vector<notes::DesignNote> read_design_notes(DatabaseFile& file, const std::string& path, Task& task) {
  using Kind = notes::DesignNote::Kind;
  constexpr unsigned kFormClass = 0x0004;
  constexpr unsigned kSharedFieldClass = 0x0400;
  struct Copy {
    std::optional<Instant> modified;
    notes::DesignNote design;
  };
  // A file that was copied while open can hold a note twice.
  std::map<std::uint32_t, Copy> newest;
  ItemReader items(file);
  Bucket bucket;
  const auto read = [&](const NoteRecord& note) {
    if (note.note_class() != kFormClass && note.note_class() != kSharedFieldClass) return;
    Copy& copy = newest[note.id()];
    if (note.modified_in_file() < copy.modified) return;
    notes::DesignNote design{.kind = note.note_class() == kFormClass ? Kind::kForm : Kind::kSharedField};
    if (!note.is_deleted()) {
      items.read(note, [&](const StoredItem& item) { design.add_stored(item.name, item.type, item.value); });
    }
    copy = {.modified = note.modified_in_file(), .design = std::move(design)};
  };
  const auto or_warn = [&](std::uint32_t number, const auto& step) {
    try {
      step();
    } catch (const Malformed& error) {
      log::warn("{}: a design in summary bucket {} may be left out, as {}", path, number, error.what());
    }
  };
  for (std::uint32_t number = 1; number <= file.summary().count(); ++number) {
    task.throw_if_stopped();
    or_warn(number, [&] {
      if (!file.summary().read(number, bucket)) return;
      for (unsigned slot = 1; slot <= bucket.slot_count(); ++slot) {
        or_warn(number, [&] {
          if (const std::optional<NoteRecord> note = NoteRecord::in(bucket.slot(slot))) read(*note);
        });
      }
    });
  }
  std::vector<notes::DesignNote> designs;
  designs.reserve(newest.size());
  for (auto& [id, copy] : newest) designs.push_back(std::move(copy.design));
  return designs;
}

}  // namespace notestream::cdc::nsf
