#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <memory>

#include "app/sheets/sheet.h"
#include "base/error.h"
#include "base/handle.h"
#include "proto/text.h"

namespace notestream::app::sheets {
namespace {

constexpr std::size_t kMostColumns = 16'384;

// UTF-8, unless a byte order mark says otherwise.
std::string decode(const std::string& name, std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  std::int32_t mark = 0;
  const auto size = static_cast<std::int32_t>(bytes.size());
  const char* encoding = ucnv_detectUnicodeSignature(bytes.begin(), size, &mark, &status);
  const Handle<UConverter, ucnv_close> converter(ucnv_open(encoding ? encoding : "UTF-8", &status));
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString wide(bytes.begin() + mark, size - mark, converter.get(), status);
  if (status > U_ZERO_ERROR || wide.indexOf(u'\0') >= 0) {
    throw Error("{} is not UTF-8 text; save it as \"CSV UTF-8\" or as .xlsx", name);
  }
  std::string text;
  return wide.toUTF8String(text);
}

class Scanner {
 public:
  Scanner(std::string_view text, char separator) : rest_(text), ends_{separator, '\r', '\n'} {}

  bool next(Row& row) {
    if (rest_.empty()) return false;
    ++row.number;
    row.cells.clear();
    row.flaw = {};
    do {
      std::string text = cell(row);
      if (row.cells.size() == kMostColumns) {
        row.flaw = "it has more cells than a spreadsheet can hold";
      } else {
        row.cells.push_back({.column = row.cells.size(), .text = std::move(text)});
      }
    } while (take(ends_.front()));
    take('\r');
    take('\n');
    return true;
  }

 private:
  bool take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view up_to(std::string_view ends) {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(text.size());
    return text;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  std::string cell(Row& row) {
    const std::string_view start = rest_;
    skip_spaces();
    if (!take('"')) {
      rest_ = start;
      return std::string(up_to(ends_));
    }
    std::string text(up_to("\""));
    bool closed = take('"');
    while (take('"')) {
      text.append(1, '"').append(up_to("\""));
      closed = take('"');
    }
    skip_spaces();
    if (!up_to(ends_).empty() || !closed) {
      row.flaw = "a quotation mark is not closed at the end of its cell; write one inside a cell twice";
    }
    return text;
  }

  std::string_view rest_;
  std::string ends_;
};

}  // namespace

std::vector<Sheet> csv_sheets(const std::string& name, std::string_view bytes) {
  const auto text = std::make_shared<const std::string>(decode(name, bytes));
  const bool declared = text->size() > 4 && same_name(text->substr(0, 4), "sep=");
  std::vector<Sheet> sheets;
  for (const char separator : declared ? text->substr(4, 1) : ",;\t|") {
    const auto read = [text, separator](const RowVisitor& visit) {
      Scanner scanner(*text, separator);
      Row row;
      while (scanner.next(row) && visit(row)) {
      }
    };
    sheets.push_back({.origin = name, .read = read, .separated = true});
  }
  return sheets;
}

}  // namespace notestream::app::sheets
