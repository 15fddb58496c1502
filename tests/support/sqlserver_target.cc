// It logs in as the sink does, and then reads by itself.

#include "tests/support/sqlserver_target.h"

#include <sql.h>
#include <sqlext.h>
#include <unicode/unistr.h>

#include <array>
#include <set>
#include <sstream>
#include <stdexcept>

#include "sinks/sqlserver/connection.h"

namespace notestream::testing {
namespace {

void free_statement(void* statement) { SQLFreeHandle(SQL_HANDLE_STMT, statement); }

void check(void* statement, SQLRETURN status, const std::string& sql) {
  if (status != SQL_ERROR) return;
  std::array<SQLCHAR, 1024> message{};
  SQLGetDiagRec(SQL_HANDLE_STMT, statement, 1, nullptr, nullptr, message.data(), 1024, nullptr);
  throw std::runtime_error(sql + ": " + reinterpret_cast<const char*>(message.data()));
}

Cell render(void* statement, SQLUSMALLINT column) {
  constexpr SQLLEN kTime2 = -154;
  SQLLEN type = 0;
  SQLLEN size = 0;
  SQLColAttribute(statement, column, SQL_DESC_CONCISE_TYPE, nullptr, 0, nullptr, &type);
  if (type == SQL_FLOAT || type == SQL_DOUBLE) {
    double number = 0;
    check(statement, SQLGetData(statement, column, SQL_C_DOUBLE, &number, 0, &size), "reading");
    return size == SQL_NULL_DATA ? Cell() : fmt::format("{}", number);
  }
  const bool binary = type == SQL_VARBINARY || type == SQL_LONGVARBINARY;
  std::string bytes;
  std::array<char, 4096> piece{};
  const SQLLEN room = std::ssize(piece) - (binary ? 0 : 2);
  for (bool more = true; more;) {
    check(statement,
          SQLGetData(statement, column, binary ? SQL_C_BINARY : SQL_C_WCHAR, piece.data(), std::ssize(piece),
                     &size),
          "reading");
    if (size == SQL_NULL_DATA) return std::nullopt;
    more = size == SQL_NO_TOTAL || size > room;
    bytes.append(piece.data(), static_cast<std::size_t>(more ? room : size));
  }
  if (binary) return bytes;
  std::string text;
  icu::UnicodeString(reinterpret_cast<const char16_t*>(bytes.data()), static_cast<int>(bytes.size() / 2))
      .toUTF8String(text);
  if (type != SQL_TYPE_TIMESTAMP && type != kTime2) return text;
  text = (text + (text.find('.') == std::string::npos ? ".00" : "00")).substr(0, text.find(':') + 9);
  return type == kTime2 ? text : text.replace(10, 1, "T") + 'Z';
}

class SqlServerTarget final : public SqlTarget {
 public:
  explicit SqlServerTarget(std::string url)
      : url_(std::move(url)),
        connection_(sinks::sqlserver::Address::parse(url_.substr(url_.find("//") + 2))) {}

  ~SqlServerTarget() override {
    try {
      for (const Cells& row : run(fmt::format(
               "SELECT CAST(name AS nvarchar(128)), type FROM sys.objects WHERE schema_id = SCHEMA_ID('{}') "
               "AND type IN ('U', 'V') ORDER BY type DESC, object_id DESC",
               source()))) {
        run(fmt::format("DROP {} {}.[{}]", row[1].value_or("").starts_with('V') ? "VIEW" : "TABLE", source(),
                        row[0].value_or("")));
      }
      run("DROP SCHEMA IF EXISTS " + source());
    } catch (const std::exception& error) {
      fmt::print("left schema {} behind: {}\n", source(), error.what());
    }
  }

  std::string url() const override { return url_; }

  // A session cannot choose its default schema, so each table's name gets it here. `text` is another type.
  std::vector<Cells> rows(const std::string& sql) override {
    if (sql.find(source()) != std::string::npos) return run(sql);
    static const std::set<std::string> kBeforeTable{"FROM", "JOIN", "INTO", "UPDATE", "TABLE", "VIEW"};
    std::istringstream words(sql);
    std::string spelt;
    std::string before;
    for (std::string word; std::getline(words, word, ' '); before = word) {
      const bool table =
          kBeforeTable.contains(before) || (before == "ON" && sql.find("INDEX ") != std::string::npos);
      if (table && word.find_first_of("(.") == std::string::npos) spelt += source() + '.';
      if (word.starts_with('\'') && before == "=") spelt += 'N';
      spelt += (word == "text" || word == "text)" ? "nvarchar(max)" + word.substr(4) : word) + ' ';
    }
    return run(spelt);
  }

 protected:
  std::string tables_query() const override {
    return fmt::format("SELECT CAST(name AS nvarchar(128)) FROM sys.tables WHERE schema_id = SCHEMA_ID('{}')",
                       source());
  }
  std::string columns_query(const std::string& table) const override {
    return fmt::format(
        "SELECT CAST(name AS nvarchar(128)) FROM sys.columns WHERE object_id = OBJECT_ID(N'{}.[{}]')",
        source(), table);
  }

 private:
  std::vector<Cells> run(const std::string& sql) {
    void* statement = nullptr;
    SQLAllocHandle(SQL_HANDLE_STMT, connection_.handle(), &statement);
    const Handle<void, free_statement> owner(statement);
    const auto wide = icu::UnicodeString::fromUTF8(sql);
    std::vector<SQLWCHAR> units(wide.getBuffer(), wide.getBuffer() + wide.length());
    check(statement, SQLExecDirectW(statement, units.data(), wide.length()), sql);
    SQLSMALLINT columns = 0;
    SQLNumResultCols(statement, &columns);
    std::vector<Cells> result;
    for (SQLRETURN status = 0; columns > 0 && (status = SQLFetch(statement)) != SQL_NO_DATA;) {
      check(statement, status, sql);
      Cells& row = result.emplace_back();
      for (int i = 1; i <= columns; ++i) row.push_back(render(statement, static_cast<SQLUSMALLINT>(i)));
    }
    return result;
  }

  std::string url_;
  sinks::sqlserver::Connection connection_;
};

}  // namespace

std::unique_ptr<SqlTarget> sqlserver_target(const std::string& url) {
  return std::make_unique<SqlServerTarget>(url);
}

}  // namespace notestream::testing
