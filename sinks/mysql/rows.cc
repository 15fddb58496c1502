#include "sinks/mysql/rows.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <mysqld_error.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace notestream::sinks::mysql {
namespace {

constexpr std::size_t kStatementBytes = std::size_t{1} << 20U;
constexpr std::size_t kPieceBytes = std::size_t{16} << 20U;
// A full row of such values, all escaped, is less than half of the smallest packet.
constexpr std::size_t kSmallValueBytes = 1024;

void append_quoted(std::string& out, std::string_view text) {
  out += '\'';
  std::size_t copied = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\'' && text[i] != '\\') continue;
    // Both copies hold this character.
    out.append(text, copied, i + 1 - copied);
    copied = i;
  }
  out.append(text, copied) += '\'';
}

template <typename Number>
void append_digits(std::string& out, Number number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

void append_value(std::string& out, const Value& value) {
  switch (value.storage) {
    case Storage::kNull:
      out += "NULL";
      break;
    case Storage::kInteger:
      append_digits(out, value.integer);
      break;
    case Storage::kNumber:
      append_digits(out, value.number);
      break;
    case Storage::kInstant:
    case Storage::kDate:
    case Storage::kTime:
      value.time().append_to(out += '\'');
      if (out.back() == 'Z') out.pop_back();
      out += '\'';
      break;
    case Storage::kBytes:
      append_quoted(out += "_binary", value.text);
      break;
    default:
      append_quoted(out, value.text);
  }
}

// Builds the value on the server, from pieces that fit a packet even when every byte is escaped.
void set_variable(Connection& connection, const std::string& name, std::string_view bytes) {
  // CONCAT would give NULL and no error.
  if (bytes.size() > connection.packet_bytes()) {
    throw Error("a value has {} bytes: raise the server's max_allowed_packet above that", bytes.size());
  }
  const std::size_t piece = std::min(kPieceBytes, connection.packet_bytes() / 4);
  std::string sql;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    sql = fmt::format("SET {} = CONCAT({}, _binary", name, at == 0 ? "_binary''" : name);
    append_quoted(sql, bytes.substr(at, piece));
    connection.execute(sql += ')');
  }
}

// Returns the statement that frees the variables in which a large row's values wait, or nothing.
std::string append_row(Connection& connection, std::string& sql, Row row, std::size_t most_bytes) {
  std::size_t bytes = 0;
  for (const Value& value : row) bytes += value.null() ? 0 : value.text.size();
  std::string release;
  sql += '(';
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (bytes > most_bytes && !row[i].null() && row[i].text.size() > kSmallValueBytes) {
      const std::string name = fmt::format("@v{}", i);
      set_variable(connection, name, row[i].text);
      sql += name;
      release += fmt::format("{} {} = NULL", release.empty() ? "SET" : ",", name);
    } else {
      append_value(sql, row[i]);
    }
    sql += ',';
  }
  sql.back() = ')';
  return release;
}

template <typename Number>
Value parse_number(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return Value::of(number);
}

Value parse_time(std::string_view text, Storage storage) {
  std::string spelling(text);
  if (const std::size_t space = spelling.find(' '); space != std::string::npos) {
    spelling[space] = 'T';
    spelling += 'Z';
  }
  const std::optional<Time> time = Time::parse(spelling);
  if (!time) throw Error("a column holds {}, which is no time that the sink wrote: correct it", text);
  return {.storage = storage, .integer = Value::of(*time).integer};
}

}  // namespace

std::string string_literal(std::string_view text) {
  std::string out;
  append_quoted(out, text);
  return out;
}

Value decode(std::string_view text, Storage storage) {
  switch (storage) {
    case Storage::kInteger:
      return parse_number<std::int64_t>(text);
    case Storage::kNumber:
      return parse_number<double>(text);
    case Storage::kInstant:
    case Storage::kDate:
    case Storage::kTime:
      return parse_time(text, storage);
    default:
      return {.storage = storage, .text = text};
  }
}

bool send_rows(Connection& connection, const std::string& head, const Rows& rows, const std::string& tail) {
  const std::size_t most_bytes = std::min(kStatementBytes, connection.packet_bytes() / 5);
  std::string sql;
  for (std::size_t index = 0; index < rows.count; ++index) {
    sql += sql.empty() ? std::string_view(head) : ",";
    const std::string release = append_row(connection, sql, rows.at(index), most_bytes);
    if (release.empty() && sql.size() < most_bytes && index + 1 < rows.count) continue;
    sql += tail;
    if (!connection.execute(sql, {ER_BAD_NULL_ERROR})) return false;
    if (!release.empty()) connection.execute(release);
    sql.clear();
  }
  return true;
}

}  // namespace notestream::sinks::mysql
