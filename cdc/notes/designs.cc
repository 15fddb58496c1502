#include "cdc/notes/designs.h"

#include <algorithm>
#include <map>
#include <set>

#include "cdc/notes/bytes.h"
#include "cdc/notes/cd_records.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/lmbcs.h"
#include "proto/text.h"

namespace notestream::notes {
namespace {

using Part = DesignNote::Part;

constexpr std::uint16_t kCdField = 0xFF8A;

std::string text_of(std::string_view lmbcs) {
  std::string text;
  append_lmbcs(text, lmbcs.substr(0, lmbcs.find('\0')));
  return text;
}

Item::Type type_of(std::uint16_t code) {
  switch (code) {
    case item_type::kComposite:
      return Item::RICH_TEXT;
    case item_type::kNumber:
      return Item::NUMBER;
    case item_type::kNumberList:
      return Item::NUMBER_LIST;
    case item_type::kTime:
      return Item::TIME;
    case item_type::kTimeList:
      return Item::TIME_LIST;
    case item_type::kTextList:
      return Item::TEXT_LIST;
    default:
      return Item::TEXT;
  }
}

//    4  u16 flags       22, 24, 28  u16 sizes of three formulas      36  the formulas, then the name
//    6  u16 item type           30  u16 size of the name
Part field_in(std::string_view record) {
  constexpr unsigned kEditable = 0x0002;
  constexpr unsigned kStoresItsFormulasValue = 0x0008;
  constexpr unsigned kShared = 0x0800;
  const unsigned flags = u16_at(record, 4);
  const std::size_t name_at = std::size_t{36} + u16_at(record, 22) + u16_at(record, 24) + u16_at(record, 28);
  Part field{.name = text_of(slice(record, name_at, u16_at(record, 30))), .type = type_of(u16_at(record, 6))};
  if ((flags & (kEditable | kStoresItsFormulasValue)) == 0) field.kind = Part::Kind::kDisplayOnly;
  if ((flags & kShared) != 0) field.kind = Part::Kind::kSharedField;
  return field;
}

//    4  u16 kind of hotspot      6  u32 flags      10  u16 size      12  a subform's name, or a formula
void add_subforms(std::vector<Part>& parts, std::string_view record) {
  constexpr unsigned kSubform = 14;
  constexpr unsigned kIsFormula = 0x10;
  constexpr std::size_t kLongestName = 256;
  if (record.size() < 12 || u16_at(record, 4) != kSubform) return;
  const std::string_view data = record.substr(12, u16_at(record, 10));
  if ((u32_at(record, 6) & kIsFormula) == 0) {
    parts.push_back({.kind = Part::Kind::kSubform, .name = text_of(data)});
    return;
  }
  // The formula may choose any subform that it names. A compiled text is a 1, perhaps a pad byte, and its
  // size.
  for (std::size_t at = 2; at + 2 < data.size(); ++at) {
    const std::size_t size = u16_at(data, at);
    if ((data[at - 1] == 1 || data[at - 2] == 1) && size > 0 && size <= kLongestName) {
      parts.push_back({.kind = Part::Kind::kSubform, .name = text_of(data.substr(at + 2, size))});
    }
  }
}

class Resolver {
 public:
  explicit Resolver(const std::vector<DesignNote>& notes) {
    for (const DesignNote& note : notes) {
      for (const std::string& name : note.names) by_name_.try_emplace({note.kind, fold_name(name)}, &note);
    }
  }

  // Subforms can nest deeply and in circles.
  std::vector<cdc::FormDesign::Field> fields_of(const DesignNote& form) const {
    std::vector<cdc::FormDesign::Field> fields;
    std::set<std::string> named;
    std::set<const DesignNote*> entered;
    std::vector<const Part*> waiting;
    const auto enter = [&](const DesignNote* note) {
      if (note == nullptr || !entered.insert(note).second) return;
      for (std::size_t i = note->parts.size(); i > 0; --i) waiting.push_back(&note->parts[i - 1]);
    };
    enter(&form);
    while (!waiting.empty()) {
      const Part& part = *shared_or_own(waiting.back());
      waiting.pop_back();
      if (part.kind == Part::Kind::kSubform) {
        enter(find(DesignNote::Kind::kSubform, part.name));
      } else if (part.kind != Part::Kind::kDisplayOnly && !part.name.empty() &&
                 named.insert(fold_name(part.name)).second) {
        fields.push_back({.name = part.name, .type = part.type});
      }
    }
    return fields;
  }

 private:
  const DesignNote* find(DesignNote::Kind kind, std::string_view name) const {
    const auto found = by_name_.find({kind, fold_name(name)});
    return found == by_name_.end() ? nullptr : found->second;
  }

  const Part* shared_or_own(const Part* part) const {
    if (part->kind != Part::Kind::kSharedField) return part;
    const DesignNote* shared = find(DesignNote::Kind::kSharedField, part->name);
    return shared == nullptr || shared->parts.empty() ? part : shared->parts.data();
  }

  std::map<std::pair<DesignNote::Kind, std::string>, const DesignNote*> by_name_;
};

}  // namespace

void DesignNote::add_names(std::string_view title) {
  while (!title.empty()) {
    std::string_view name = title.substr(0, title.find('|'));
    title.remove_prefix(std::min(name.size() + 1, title.size()));
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    if (!name.empty()) names.emplace_back(name.substr(0, name.find_last_not_of(' ') + 1));
  }
}

void DesignNote::set_flags(std::string_view flags) {
  if (kind != Kind::kForm) return;
  if (flags.find('U') != std::string_view::npos) kind = Kind::kSubform;
  if (flags.find_first_of("WXGFQMKgiyz#:;|@=~%^") != std::string_view::npos) kind = Kind::kOther;
}

void DesignNote::add_stored(std::string_view name, std::uint16_t type, std::string_view value) {
  if (type == item_type::kText && same_name(name, "$Flags")) set_flags(value);
  if (type == item_type::kText && same_name(name, "$TITLE")) add_names(text_of(value));
  if (type == item_type::kTextList && same_name(name, "$TITLE")) {
    ByteReader texts(value);
    ByteReader sizes(texts.take(std::size_t{2} * texts.u16()));
    while (!sizes.empty()) add_names(text_of(texts.take(sizes.u16())));
  }
  if (type != item_type::kComposite || !same_name(name, "$Body")) return;
  CdWalker walker(value);
  while (const std::optional<CdRecord> record = walker.next()) {
    const std::uint16_t signature = record->signature;
    if (signature == kCdField) parts.push_back(field_in(record->bytes));
    if (signature == kCdHotspotBegin || signature == kCdVersion4HotspotBegin ||
        signature == kCdVersion5HotspotBegin) {
      add_subforms(parts, record->bytes);
    }
  }
}

std::vector<cdc::FormDesign> resolve_designs(const std::vector<DesignNote>& notes) {
  const Resolver resolver(notes);
  std::vector<cdc::FormDesign> forms;
  for (const DesignNote& note : notes) {
    if (note.kind == DesignNote::Kind::kForm && !note.names.empty()) {
      forms.push_back({.names = note.names, .fields = resolver.fields_of(note)});
    }
  }
  return forms;
}

}  // namespace notestream::notes
