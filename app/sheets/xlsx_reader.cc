#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "app/sheets/package.h"
#include "app/sheets/sheet.h"
#include "base/error.h"

namespace notestream::app::sheets {
namespace {

using dxl::Element;

// Of the parts that only list other parts.
constexpr std::uint64_t kMostListBytes = 4 << 20;
// Excel's cells end at 32,767 characters, and an escape takes seven bytes.
constexpr std::size_t kMostCellBytes = 256 << 10;

std::optional<std::size_t> whole_number(std::string_view text, int base = 10) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// _xHHHH_ stands for a UTF-16 unit, such as one that XML cannot hold.
std::string unescaped(std::string_view text) {
  if (text.find("_x") == std::string_view::npos) return std::string(text);
  icu::UnicodeString wide;
  std::size_t done = 0;
  for (std::size_t at = 0; at + 7 <= text.size(); ++at) {
    if (at < done || !text.substr(at).starts_with("_x") || text[at + 6] != '_') continue;
    if (const auto unit = whole_number(text.substr(at + 2, 4), 16)) {
      wide.append(icu::UnicodeString::fromUTF8(text.substr(done, at - done)))
          .append(static_cast<char16_t>(*unit));
      done = at + 7;
    }
  }
  std::string out;
  return wide.append(icu::UnicodeString::fromUTF8(text.substr(done))).toUTF8String(out);
}

// The links from one part to others.
struct Relations : PartHandler {
  Relations(const Package& package, const std::filesystem::path& part) : folder("/" / part.parent_path()) {
    const std::string list = part.parent_path() / "_rels" / (part.filename().string() + ".rels");
    if (package.has(list)) package.parse(list, *this, kMostListBytes);
  }

  void start(const Element& element) override {
    const std::string_view type = element["Type"];
    const std::string target = (folder / element["Target"]).lexically_normal().relative_path();
    if (type.ends_with("/officeDocument")) workbook = target;
    if (type.ends_with("/sharedStrings")) strings = target;
    if (type.ends_with("/worksheet")) sheets.emplace(element["Id"], target);
  }

  std::filesystem::path folder;
  std::string workbook;
  std::string strings;
  std::map<std::string, std::string> sheets;  // By ID.
};

struct SheetList : PartHandler {
  void start(const Element& element) override {
    if (element.name() != "sheet") return;
    element.for_each_attribute([&](std::string_view name, std::string_view value) {
      if (name.ends_with(":id")) names_and_ids.emplace_back(unescaped(element["name"]), value);
    });
  }

  std::vector<std::pair<std::string, std::string>> names_and_ids;
};

// Gathers a value, or a string's runs without their phonetic readings.
class TextHandler : public PartHandler {
 public:
  explicit TextHandler(const Package& owner) : package(owner) {}

  void start(const Element& element) override {
    if (element.name() == "rPh") phonetic_ = true;
    inside_ = !phonetic_ && (element.name() == "t" || element.name() == "v");
  }
  void text(std::string_view piece) override {
    if (inside_) text_ += piece;
    if (text_.size() > kMostCellBytes) package.damaged("a cell is longer than a spreadsheet allows");
  }
  bool end(std::string_view name) override {
    if (name == "rPh") phonetic_ = false;
    inside_ = false;
    return true;
  }

 protected:
  std::string take_text() { return unescaped(std::exchange(text_, {})); }

  const Package& package;

 private:
  std::string text_;
  bool inside_ = false;
  bool phonetic_ = false;
};

class SharedStrings : public TextHandler {
 public:
  using TextHandler::TextHandler;

  bool end(std::string_view name) override {
    if (name == "si") bounds_.push_back((all_ += take_text()).size());
    return TextHandler::end(name);
  }

  std::string_view at(std::optional<std::size_t> index) const {
    if (!index || *index >= bounds_.size() - 1) package.damaged("a cell names a string that is not there");
    return std::string_view(all_).substr(bounds_[*index], bounds_[*index + 1] - bounds_[*index]);
  }

 private:
  std::string all_;
  std::vector<std::size_t> bounds_{0};
};

class Rows : public TextHandler {
 public:
  Rows(const Package& owner, const SharedStrings& strings, const RowVisitor& visit)
      : TextHandler(owner), strings_(strings), visit_(visit) {}

  void start(const Element& element) override {
    const std::string_view name = element.name();
    if (name == "row") {
      row_.number = whole_number(element["r"]).value_or(row_.number + 1);
      next_column_ = 0;
    } else if (name == "c") {
      if (const auto reference = element.find("r")) next_column_ = column_of(*reference);
      type_ = element["t"];
      lacks_result_ = false;
      take_text();
    } else if (name == "f") {
      lacks_result_ = true;
    } else if (name == "mergeCell") {
      merge(element["ref"]);
    }
    TextHandler::start(element);
  }

  bool end(std::string_view name) override {
    TextHandler::end(name);
    if (name == "c") add_cell();
    if (name != "row" && name != "mergeCell") return true;
    const bool go_on = visit_(row_);
    row_.cells.clear();
    return go_on;
  }

 private:
  static constexpr std::size_t kColumns = 16'384;

  // Of "AB12".
  static std::size_t column_of(std::string_view reference) {
    std::size_t column = 0;
    for (const char c : reference.substr(0, 3)) {
      if (c >= 'A' && c <= 'Z') column = column * 26 + static_cast<std::size_t>(c - 'A' + 1);
    }
    return column - 1;
  }

  // A range such as "A2:A9" shows its value in each row, but only the first has it.
  void merge(std::string_view range) {
    const auto row_of = [](std::string_view cell) {
      return whole_number(cell.substr(std::min(cell.find_first_of("123456789"), cell.size()))).value_or(0);
    };
    row_.number = row_of(range.substr(0, range.find(':')));
    if (row_.number == row_of(range.substr(range.find(':') + 1))) return;
    row_.cells.push_back({column_of(range), "", "it is merged with the cells below; give each row its own"});
  }

  void add_cell() {
    if (next_column_ >= kColumns || row_.cells.size() >= kColumns)
      package.damaged("a cell is outside its sheet");
    Cell cell{.column = next_column_++, .text = take_text()};
    if (type_ == "e") cell.flaw = "its formula gives an error";
    if (cell.text.empty() && lacks_result_ && type_ != "str") {
      cell.flaw = "its formula has no saved result; open the file in a spreadsheet program and save it";
    }
    if (cell.text.empty() && cell.flaw.empty()) return;
    if (type_ == "s") cell.text = strings_.at(whole_number(cell.text));
    if (type_ == "b") cell.text = dxl::is_true(cell.text) ? "true" : "false";
    // A few bytes can name a long shared string.
    text_bytes_ += cell.text.size();
    row_bytes_ = (row_.cells.empty() ? 0 : row_bytes_) + cell.text.size();
    if (text_bytes_ > kMostUnpackedBytes) package.too_large(kMostUnpackedBytes);
    if (row_bytes_ > kMostFileBytes) package.too_large(kMostFileBytes);
    row_.cells.push_back(std::move(cell));
  }

  const SharedStrings& strings_;
  const RowVisitor& visit_;
  Row row_;
  std::size_t next_column_ = 0;
  std::string type_;
  bool lacks_result_ = false;
  std::uint64_t text_bytes_ = 0;
  std::uint64_t row_bytes_ = 0;
};

struct Workbook {
  Workbook(const std::string& name, std::string bytes) : package(name, std::move(bytes)) {}

  Package package;
  SharedStrings strings{package};
};

}  // namespace

std::vector<Sheet> xlsx_sheets(const std::string& name, std::string bytes) {
  const auto book = std::make_shared<Workbook>(name, std::move(bytes));
  const Package& package = book->package;
  const std::string main_part = Relations(package, "").workbook;
  if (!main_part.ends_with(".xml")) {
    throw Error("{} is {}; save it as .xlsx or as CSV", name,
                package.has("content.xml") ? "an OpenDocument file, such as .ods" : "not an .xlsx workbook");
  }
  Relations relations(package, main_part);
  if (!relations.strings.empty()) package.parse(relations.strings, book->strings, kMostFileBytes);
  SheetList list;
  package.parse(main_part, list, kMostListBytes);

  std::vector<Sheet> sheets;
  std::set<std::string> parts;
  for (const auto& [title, id] : list.names_and_ids) {
    const std::string& part = relations.sheets[id];
    // A chart's sheet has no cells.
    if (part.empty() || !parts.insert(part).second) continue;
    const auto read = [book, part](const RowVisitor& visit) {
      Rows rows(book->package, book->strings, visit);
      book->package.parse(part, rows, kMostUnpackedBytes);
    };
    sheets.push_back({.origin = fmt::format("{}, sheet {}", name, title), .read = read});
  }
  return sheets;
}

}  // namespace notestream::app::sheets
