#include "app/reports/xlsx.h"

#include <algorithm>
#include <set>

#include "app/reports/document_text.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

using Sheet = Workbook::Sheet;

constexpr std::size_t kBufferSize = std::size_t{1} << 20U;
constexpr std::size_t kUnidWidth = 36;
constexpr std::size_t kTimeWidth = 23;
constexpr std::size_t kNumberWidth = 17;
constexpr std::size_t kWidestText = 50;

enum FirstColumns : std::uint8_t { kUnid, kCreated, kModified, kParent, kFirstOptional };

std::size_t width_of(const Item& item) {
  if (value_count(item) != 1) return kWidestText;
  if (!item.times().empty()) return kTimeWidth;
  if (!item.numbers().empty()) return kNumberWidth;
  return item.texts().empty() ? kWidestText : std::min(item.texts(0).size() + 2, kWidestText);
}

// Quotes as CSV does, so that the entries can be told apart again.
void append_entry(std::string& list, std::string_view entry) {
  if (!list.empty()) list += "; ";
  if (!entry.empty() && entry.find_first_of(";\"") == std::string_view::npos) {
    list += entry;
    return;
  }
  list += '"';
  for (const char c : entry) list.append(c == '"' ? 2 : 1, c);
  list += '"';
}

void write_item(Sheet& sheet, std::size_t column, const Item& item) {
  const int count = value_count(item);
  if (count > 1) {
    std::string list;
    std::string entry;
    for (int i = 0; i < count; ++i) {
      entry.clear();
      append_value(entry, item, i);
      append_entry(list, entry);
    }
    sheet.text(column, list);
  } else if (!item.texts().empty()) {
    sheet.text(column, item.texts(0));
  } else if (!item.numbers().empty()) {
    sheet.number(column, item.numbers(0));
  } else if (const auto time = item.times().empty() ? std::nullopt : Time::parse(item.times(0))) {
    sheet.time(column, *time);
  } else {
    sheet.text(column, item_text(item));
  }
}

std::string kind_text(const Place& place) {
  if (place.kind() == Place::DOCUMENT) return "documents";
  return place.kind() == Place::CONFLICT ? "conflicts" : "profiles";
}

// The kind comes first, since a long name is cut.
std::string sheet_name(const Place& place) {
  std::string form = place.form().empty() ? "No form" : place.form();
  if (place.kind() == Place::DOCUMENT) return form;
  return (place.kind() == Place::CONFLICT ? "Conflicts - " : "Profile - ") + form;
}

}  // namespace

XlsxExport::XlsxExport(const std::filesystem::path& path, SheetLimits limits)
    : limits_(limits),
      workbook_(path),
      waiting_(File::temporary(std::filesystem::absolute(path).parent_path())) {}

XlsxExport::Name& XlsxExport::visit(Form& form, const Item& item) const {
  Name*& name = form.by_spelling[item.name()];
  if (name == nullptr) {
    name = &form.names.try_emplace(fold_name(item.name()), Name{.spelling = item.name()}).first->second;
  }
  name->repeats = std::exchange(name->last_visit, visits_) == visits_ ? name->repeats + 1 : 0;
  return *name;
}

void XlsxExport::add(Document& document) {
  Form& form = forms_[{document.place().kind(), fold_name(document.place().form())}];
  if (form.documents.empty()) form.place = document.place();
  ++visits_;
  ++added_;
  for (Item& item : *document.mutable_items()) {
    item.clear_mime();
    Name& name = visit(form, item);
    name.most_repeats = std::max(name.most_repeats, name.repeats);
    name.width = std::max(name.width, width_of(item));
  }
  for (Attachment& attachment : *document.mutable_attachments()) {
    attachment.clear_content();
    form.has_attachments = true;
  }
  const std::size_t start = buffer_.size();
  if (!document.AppendToString(&buffer_)) throw Error("document {} is too large to export", document.unid());
  form.documents.emplace_back(flushed_ + start, buffer_.size() - start);
  if (buffer_.size() >= kBufferSize) flush();
}

void XlsxExport::flush() {
  waiting_.append(buffer_);
  flushed_ += buffer_.size();
  buffer_.clear();
}

std::vector<Workbook::Column> XlsxExport::lay_out(Form& form) {
  std::vector<Workbook::Column> columns;
  std::set<std::string> taken;
  const auto add = [&](const std::string& wanted, std::size_t width, std::size_t number = 1) {
    std::string title = number == 1 ? wanted : fmt::format("{} ({})", wanted, number);
    while (!taken.insert(fold_name(title)).second) title = fmt::format("{} ({})", wanted, ++number);
    columns.push_back({.title = std::move(title), .width = static_cast<double>(width)});
    return columns.size() - 1;
  };
  add("UNID", kUnidWidth);
  add("Created (UTC)", kTimeWidth);
  add("Modified (UTC)", kTimeWidth);
  add("Parent UNID", kUnidWidth);
  if (form.place.kind() == Place::PROFILE) add("Profile key", kUnidWidth);
  if (form.has_attachments) add("Attached files", kUnidWidth);
  for (const bool notes_own : {false, true}) {
    for (auto& [folded, name] : form.names) {
      if (folded.starts_with('$') != notes_own) continue;
      for (std::size_t i = 0; i <= name.most_repeats; ++i)
        name.columns.push_back(add(name.spelling, name.width, i + 1));
    }
  }
  return columns;
}

// Each of the sheets side by side starts with the UNID, and they share out the other columns.
void XlsxExport::write_row(Form& form, std::span<Sheet* const> sheets) {
  for (Sheet* sheet : sheets) {
    sheet->add_row();
    sheet->text(kUnid, document_.unid());
  }
  Sheet& first = *sheets.front();
  if (document_.has_created()) first.time(kCreated, Time::of(instant_of(document_.created())));
  if (document_.has_modified()) first.time(kModified, Time::of(instant_of(document_.modified())));
  first.text(kParent, document_.parent_unid());
  std::size_t next = kFirstOptional;
  if (form.place.kind() == Place::PROFILE) first.text(next++, document_.profile_key());
  std::string files;
  for (const Attachment& attachment : document_.attachments()) append_entry(files, attachment.name());
  first.text(next, files);

  ++visits_;
  const std::size_t share = limits_.columns - 1;
  for (const Item& item : document_.items()) {
    const Name& name = visit(form, item);
    const std::size_t column = name.columns.at(name.repeats) - 1;
    write_item(*sheets[column / share], (column % share) + 1, item);
  }
}

void XlsxExport::write_form(Form& form, Sheet& contents, Task& task, Tally& tally) {
  const std::vector<Workbook::Column> columns = lay_out(form);
  const std::size_t count = form.documents.size();
  std::string first_name;
  for (std::size_t top = 0; top < count; top += limits_.rows) {
    const std::size_t rows = std::min(limits_.rows, count - top);
    std::vector<Sheet*> sheets;
    for (std::size_t left = 1; left < columns.size(); left += limits_.columns - 1) {
      const auto share =
          std::span(columns).subspan(left, std::min(limits_.columns - 1, columns.size() - left));
      std::vector<Workbook::Column> header{columns.front()};
      header.insert(header.end(), share.begin(), share.end());
      sheets.push_back(&workbook_.add_sheet(sheet_name(form.place), header));

      contents.add_row();
      contents.text(0, sheets.back()->name());
      contents.text(1, form.place.form());
      contents.text(2, kind_text(form.place));
      contents.number(3, static_cast<double>(rows));
      contents.number(4, static_cast<double>(header.size()));
      if (first_name.empty()) {
        first_name = sheets.back()->name();
        continue;
      }
      tally.add("continuation_sheets");
      contents.text(5,
                    fmt::format("'{}': documents {} to {} of {}, columns {} to {} of {}", first_name, top + 1,
                                top + rows, count, left + 1, left + share.size(), columns.size()));
    }
    for (const auto& [offset, size] : std::span(form.documents).subspan(top, rows)) {
      task.throw_if_stopped();
      task.report(visits_ - added_, added_);
      buffer_.resize(size);
      if (waiting_.read_at(offset, buffer_) != size || !document_.ParseFromString(buffer_)) {
        throw Error("cannot read back the temporary file {}", waiting_.path().string());
      }
      write_row(form, sheets);
    }
  }
}

std::uint64_t XlsxExport::finish(Task& task, Tally& tally) {
  flush();
  Sheet& contents = workbook_.add_sheet(
      "Contents",
      {{{"Sheet", 32}, {"Form", 32}, {"Holds", 12}, {"Rows", 10}, {"Columns"}, {"Continues", 70}}});
  for (auto& [key, form] : forms_) write_form(form, contents, task, tally);
  const Workbook::Counts counts = workbook_.finish();
  tally.add("continued_texts", counts.long_texts);
  tally.add("numbers_and_dates_as_text", counts.values_as_text);
  return added_;
}

}  // namespace notestream::app
