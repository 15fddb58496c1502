#include "cdc/sources/dxl/item_reader.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "cdc/notes/item_codes.h"
#include "cdc/sources/dxl/values.h"
#include "proto/text.h"

namespace notestream::dxl {
namespace {

namespace flag = notes::item_flag;

constexpr Finding kInvalidValue{"invalid_values",
                                "a value is not valid for its type, and is kept as an error"};

constexpr std::uint16_t kFormulaType = 0x0600;

constexpr auto kFlags = std::to_array<std::pair<std::string_view, std::uint16_t>>({
    {"summary", flag::kSummary},
    {"names", flag::kNames},
    {"readers", flag::kReaders | flag::kNames},
    {"authors", flag::kAuthors | flag::kNames},
    {"protected", flag::kProtected},
    {"sign", flag::kSign},
    {"seal", flag::kSeal},
});

std::optional<Item::Type> type_of_entries(std::string_view element) {
  if (element == "text") return Item::TEXT;
  if (element == "number") return Item::NUMBER;
  if (element == "datetime") return Item::TIME;
  if (element == "textlist") return Item::TEXT_LIST;
  if (element == "numberlist" || element == "numberpair") return Item::NUMBER_LIST;
  if (element == "datetimelist" || element == "datetimepair") return Item::TIME_LIST;
  return std::nullopt;
}

bool holds_text(const Item& item) { return item.type() == Item::TEXT || item.type() == Item::TEXT_LIST; }
bool holds_numbers(const Item& item) {
  return item.type() == Item::NUMBER || item.type() == Item::NUMBER_LIST;
}

}  // namespace

void ItemReader::begin(const Element& item) {
  name_.clear();
  flags_ = 0;
  states_summary_ = has_value_ = sealed_ = false;
  item.for_each_attribute([this](std::string_view attribute, std::string_view value) {
    if (attribute == "name") {
      name_ = value;
      return;
    }
    states_summary_ = states_summary_ || attribute == "summary";
    if (attribute == "sealed") sealed_ = is_true(value);
    for (const auto& [name, bits] : kFlags) {
      if (attribute == name && is_true(value)) flags_ |= bits;
    }
  });
  if (sealed_) {
    has_value_ = true;
    builder_.add(name_, Item::UNAVAILABLE, flags(false)).set_unavailable(v1::ENCRYPTED);
  }
}

void ItemReader::begin_list(Item& list) {
  name_ = list.name();
  has_value_ = true;
  sealed_ = false;
  depth_ = 1;
  start_entries(list);
}

void ItemReader::finish() {
  if (depth_ == 1) end();
  if (!has_value_) builder_.add(name_, Item::TEXT, flags(true)).add_texts();
}

std::uint16_t ItemReader::flags(bool summary_by_default) const {
  return summary_by_default && !states_summary_ ? flags_ | flag::kSummary : flags_;
}

void ItemReader::start(const Element& element) {
  if (++depth_ == 1) {
    start_value(element);
  } else if (value_ == Value::kEntries) {
    start_entry(element);
  } else if (value_ == Value::kRichText) {
    rich_text_.start(element);
  } else if (value_ == Value::kOpaque) {
    digest_.add(element);
  }
}

bool ItemReader::keeps_text() const {
  if (value_ == Value::kEntries) return entry_depth_ != 0;
  if (value_ == Value::kRichText) return rich_text_.wants_text();
  return value_ == Value::kStored || value_ == Value::kFormula;
}

void ItemReader::text(std::string_view piece) {
  if (sealed_) return;
  if (value_ == Value::kRichText) {
    rich_text_.text(piece);
  } else if (value_ == Value::kOpaque) {
    digest_.add(piece);
  } else if (keeps_text()) {
    text_ += piece;
  } else if (!trimmed(piece).empty()) {
    // As in <item name='a'>text</item>. There is no telling what was meant.
    throw Error("{}: item '{:.60}' has text outside a value element such as <text>; mend the file",
                xml_.where(), name_);
  }
}

void ItemReader::end() {
  if (depth_ == entry_depth_) {
    end_entry();
  } else if (value_ == Value::kEntries && entry_depth_ == 0 && pair_ends_ >= 0) {
    invalid_ = invalid_ || pair_ends_ != 2;
    pair_ends_ = -1;
  }
  if (--depth_ == 0) {
    end_value();
  } else if (value_ == Value::kRichText) {
    rich_text_.end();
  }
}

void ItemReader::start_value(const Element& element) {
  if (sealed_) return;
  const std::string_view kind = element.name();
  has_value_ = true;
  text_.clear();
  if (const std::optional<Item::Type> type = type_of_entries(kind)) {
    start_entries(builder_.add(name_, *type, flags(true)));
    if (!kind.ends_with("list")) start_entry(element);
  } else if (kind == "richtext") {
    start_rich_text(element);
  } else if (kind == "rawitemdata" || kind == "itemdata") {
    value_ = Value::kStored;
    stored_type_ = parse_integer<std::uint16_t>(element["type"], 16);
  } else {
    value_ = kind == "formula" ? Value::kFormula : Value::kOpaque;
    item_ = &builder_.add(name_, Item::OPAQUE, flags(false));
    if (kind == "formula") item_->set_raw_type(kFormulaType);
    if (kind == "object") item_->set_raw_type(notes::item_type::kObject);
    if (value_ == Value::kOpaque) digest_.add(element);
  }
}

void ItemReader::start_entries(Item& item) {
  value_ = Value::kEntries;
  item_ = &item;
  invalid_ = false;
  spelling_.clear();
}

void ItemReader::start_rich_text(const Element& element) {
  value_ = Value::kRichText;
  std::string& text = *builder_.add(name_, Item::RICH_TEXT, flags(false)).add_texts();
  // The builder joins items of one name, and each starts with a new paragraph.
  if (!rich_names_.insert(fold_name(name_)).second) text += '\n';
  rich_text_.begin(element, text, builder_.rich_text().renderer(name_));
}

void ItemReader::end_value() {
  switch (std::exchange(value_, Value::kNone)) {
    case Value::kEntries:
      end_entries();
      break;
    case Value::kRichText:
      rich_text_.finish();
      break;
    case Value::kStored:
      end_stored();
      break;
    case Value::kFormula:
      item_->set_raw(text_);
      break;
    case Value::kOpaque:
      item_->set_raw(digest_.take());
      break;
    case Value::kNone:
      break;
  }
}

void ItemReader::end_entries() {
  if (!invalid_) return;
  if (item_->type() == Item::NUMBER && spelling_.empty()) {
    // As Notes stores an empty number field.
    item_->set_type(Item::TEXT);
    item_->add_texts();
    return;
  }
  item_->set_raw_type(notes::item_type::kText);
  keep_as_error(*item_, spelling_);
}

void ItemReader::end_stored() {
  namespace type = notes::item_type;
  if (stored_type_ && decode_base64(text_, bytes_)) {
    const bool simple = *stored_type_ >= type::kNumber && *stored_type_ <= type::kMailHeader;
    builder_.add_stored(name_, *stored_type_, flags(simple), bytes_);
  } else {
    keep_as_error(builder_.add(name_, Item::ERROR, flags(false)), trimmed(text_));
  }
}

void ItemReader::start_entry(const Element& element) {
  if (entry_depth_ != 0) {
    append_character_element(text_, element);
  } else if (element.name().ends_with("pair") && !holds_text(*item_)) {
    pair_ends_ = 0;
  } else {
    entry_depth_ = depth_;
    text_.clear();
  }
}

void ItemReader::end_entry() {
  entry_depth_ = 0;
  if (holds_text(*item_)) {
    item_->add_texts()->assign(text_);
    return;
  }
  if (!spelling_.empty()) spelling_ += "; ";
  spelling_ += trimmed(text_);
  if (!invalid_) invalid_ = !(holds_numbers(*item_) ? add_number() : add_time());
  if (pair_ends_ >= 0) ++pair_ends_;
}

bool ItemReader::add_number() {
  const std::optional<double> number = parse_number(text_);
  if (!number) return false;
  if (pair_ends_ < 0) {
    item_->add_numbers(*number);
  } else if (pair_ends_ == 0) {
    item_->add_number_ranges()->set_start(*number);
  } else {
    item_->mutable_number_ranges()->rbegin()->set_end(*number);
  }
  return true;
}

bool ItemReader::add_time() {
  const std::optional<DateTime> parsed = parse_datetime(text_);
  if (!parsed) return false;
  if (parsed->lacks_zone) note(kNoZone);
  if (pair_ends_ < 0) {
    notestream::add_time(*item_, parsed->time);
  } else if (pair_ends_ == 0) {
    parsed->time.append_to(*item_->add_time_ranges()->mutable_start());
  } else {
    parsed->time.append_to(*item_->mutable_time_ranges()->rbegin()->mutable_end());
  }
  return true;
}

void ItemReader::keep_as_error(Item& item, std::string_view spelling) {
  item.clear_numbers();
  item.clear_number_ranges();
  item.clear_times();
  item.clear_utc_offsets();
  item.clear_time_ranges();
  item.set_type(Item::ERROR);
  item.mutable_raw()->assign(spelling);
  note(kInvalidValue);
}

void ItemReader::note(const Finding& finding) {
  report(tally_, finding, [this] { return fmt::format("{}, item {:.60}", xml_.where(), name_); });
}

}  // namespace notestream::dxl
