#include "sinks/sqlserver/json_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace notestream::sinks::sqlserver {
namespace {

bool is_escaped(unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; }

// As Babelfish spells it.
std::string escape_of(char byte) {
  const std::size_t known = std::string_view("\"\b\f\n\r\t").find(byte);
  return known == std::string_view::npos ? fmt::format("\\u{:04x}", int{byte})
                                         : std::string{'\\', "\"bfnrt"[known]};
}

}  // namespace

JsonRows::JsonRows(std::vector<std::string> types, bool babelfish)
    : types_(std::move(types)),
      columns_at_once_(babelfish ? 96 : types_.size()),
      escaped_(babelfish ? types_.size() : 0) {
  if (babelfish) std::ranges::replace(types_, std::string("nvarchar(max)"), "ntext");
}

void JsonRows::add(Row row) {
  if (count_++ == 0) {
    text_ = "[";
  } else {
    text_.back() = ',';
  }
  text_ += '{';
  for (std::size_t i = 0; i < row.size(); ++i) {
    const Value& value = row[i];
    if (value.null() || value.storage == Storage::kBytes) continue;
    fmt::format_to(std::back_inserter(text_), "\"c{}\":", i);
    if (value.storage == Storage::kInteger) {
      fmt::format_to(std::back_inserter(text_), "{}", value.integer);
    } else if (value.storage == Storage::kNumber) {
      fmt::format_to(std::back_inserter(text_), "\"{}\"", value.number);
    } else if (value.storage == Storage::kInstant || value.storage == Storage::kDate ||
               value.storage == Storage::kTime) {
      value.time().append_to(text_ += '"');
      if (text_.back() == 'Z') text_.pop_back();
      text_ += '"';
    } else {
      append_json_string(text_, value.text);
      for (const unsigned char byte : escaped_.empty() ? "" : value.text) {
        if (is_escaped(byte)) escaped_[i].set(byte);
      }
    }
    text_ += ',';
  }
  text_.back() = '}';
  text_ += ']';
}

void JsonRows::clear() {
  text_.clear();
  count_ = 0;
  for (auto& bytes : escaped_) bytes.reset();
}

std::string JsonRows::source() const {
  std::string sql;
  for (std::size_t first = 0; first < types_.size(); first += columns_at_once_) {
    sql += fmt::format("{}OPENJSON(@rows) WITH (c0 {}", first == 0 ? "" : " JOIN ", types_[0]);
    for (std::size_t i = std::max<std::size_t>(first, 1);
         i < std::min(first + columns_at_once_, types_.size()); ++i) {
      sql += fmt::format(",c{} {}", i, types_[i]);
    }
    sql += first == 0 ? ") AS s0" : fmt::format(") AS s{0} ON s{0}.c0 = s0.c0", first / columns_at_once_);
  }
  return sql;
}

std::string JsonRows::cell(std::size_t column) const {
  std::string sql = fmt::format("s{}.c{}", column / columns_at_once_, column);
  if (escaped_.empty() || escaped_[column].none()) return sql;
  sql = fmt::format("CAST({} AS nvarchar(max))", sql);
  const auto replace = [&sql](std::string_view from, std::string_view to) {
    sql = fmt::format("REPLACE({} COLLATE Latin1_General_BIN2, N'{}', N'{}')", sql, from, to);
  };
  // A backslash is marked until the end, so that it cannot start another escape.
  const bool backslash = escaped_[column]['\\'];
  if (backslash) replace("\\\\", "\\_");
  for (char byte = 1; byte <= '"'; ++byte) {
    if (escaped_[column][static_cast<std::size_t>(byte)]) replace(escape_of(byte), {&byte, 1});
  }
  if (backslash) replace("\\_", "\\");
  return sql;
}

}  // namespace notestream::sinks::sqlserver
