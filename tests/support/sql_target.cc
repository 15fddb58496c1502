#include "tests/support/sql_target.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "base/handle.h"
#include "tests/support/environment.h"
#include "tests/support/mysql_target.h"
#include "tests/support/postgresql_target.h"
#include "tests/support/sqlserver_target.h"

namespace notestream::testing {
namespace {

class SqliteTarget final : public SqlTarget {
 public:
  std::string url() const override { return "sqlite:" + path(); }

  // Connects for each call, so that the sink is the one to create the file.
  std::vector<Cells> rows(const std::string& sql) override {
    sqlite3* opened = nullptr;
    sqlite3_open(path().c_str(), &opened);
    const Handle<sqlite3, sqlite3_close> connection(opened);
    sqlite3_busy_timeout(opened, 10'000);
    // A misspelt "column" must not be taken for a string.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_stmt* prepared = nullptr;
    int status = sqlite3_prepare_v2(opened, sql.c_str(), -1, &prepared, nullptr);
    const Handle<sqlite3_stmt, sqlite3_finalize> statement(prepared);
    std::vector<Cells> result;
    while (prepared != nullptr && (status = sqlite3_step(prepared)) == SQLITE_ROW) {
      Cells& row = result.emplace_back();
      for (int i = 0; i < sqlite3_column_count(prepared); ++i) row.push_back(render(prepared, i));
    }
    if (status != SQLITE_DONE) throw std::runtime_error(sql + ": " + sqlite3_errmsg(opened));
    return result;
  }

 protected:
  std::string tables_query() const override { return "SELECT name FROM sqlite_master WHERE type = 'table'"; }
  std::string columns_query(const std::string& table) const override {
    return fmt::format("SELECT name FROM pragma_table_info('{}')", table);
  }

 private:
  static Cell render(sqlite3_stmt* statement, int index) {
    const int type = sqlite3_column_type(statement, index);
    if (type == SQLITE_NULL) return std::nullopt;
    if (type == SQLITE_FLOAT) return fmt::format("{}", sqlite3_column_double(statement, index));
    const auto* const text = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
    return std::string(text, static_cast<std::size_t>(sqlite3_column_bytes(statement, index)));
  }

  std::string path() const { return folder_ / "target.db"; }

  TempFolder folder_;
};

// From 2023-08-21, 12345-01-01 or 0044-03-15 with `before_christ`.
std::string iso_date(const std::string& text, bool before_christ) {
  const std::size_t dash = text.find('-');
  const int year = before_christ ? 1 - std::stoi(text) : std::stoi(text);
  return (year < 0 || year > 9999 ? fmt::format("{:+05}", year) : fmt::format("{:04}", year)) +
         text.substr(dash, 6);
}

// From 12:30:00 or 12:30:00.5.
std::string iso_clock(std::string text) {
  if (text.size() == 8) text += '.';
  text.resize(std::max<std::size_t>(text.size(), 11), '0');
  return text;
}

// jsonb prints spaces, and numbers without an exponent.
std::string compact_json(const std::string& json) {
  std::string out;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (in_string && c == '\\') {
      out += json.substr(i++, 2);
    } else if (!in_string && (c == '-' || (c >= '0' && c <= '9'))) {
      char* end = nullptr;
      out += fmt::format("{}", std::strtod(&json[i], &end));
      i = static_cast<std::size_t>(end - json.data()) - 1;
    } else if (in_string || c != ' ') {
      out += c;
      in_string = in_string != (c == '"');
    }
  }
  return out;
}

class PostgresqlTarget final : public SqlTarget {
 public:
  explicit PostgresqlTarget(std::string url) : url_(std::move(url)) { connect(); }

  ~PostgresqlTarget() override {
    PQclear(PQexec(connection_.get(), ("DROP SCHEMA IF EXISTS \"" + source() + "\" CASCADE").c_str()));
  }

  std::string url() const override { return url_; }

  std::vector<Cells> rows(const std::string& sql) override {
    if (PQstatus(connection_.get()) != CONNECTION_OK) connect();
    return query(sql);
  }

 protected:
  std::string tables_query() const override {
    return "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()";
  }
  std::string columns_query(const std::string& table) const override {
    return fmt::format(
        R"(SELECT attname FROM pg_attribute WHERE attrelid = '"{}"'::regclass AND attnum > 0 AND NOT attisdropped)",
        table);
  }

 private:
  void connect() {
    connection_.reset(PQconnectdb(url_.c_str()));
    query(fmt::format(R"(SET search_path = "{}"; SET timezone = UTC; SET datestyle = ISO;)"
                      "SET client_encoding = UTF8; SET client_min_messages = error",
                      source()));
  }

  std::vector<Cells> query(const std::string& sql) {
    const Handle<PGresult, PQclear> answer(PQexec(connection_.get(), sql.c_str()));
    if (PQresultStatus(answer.get()) == PGRES_FATAL_ERROR) {
      throw std::runtime_error(sql + ": " + PQerrorMessage(connection_.get()));
    }
    std::vector<Cells> result;
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      Cells& cells = result.emplace_back();
      for (int i = 0; i < PQnfields(answer.get()); ++i) {
        cells.push_back(PQgetisnull(answer.get(), row, i) != 0
                            ? Cell()
                            : render(PQgetvalue(answer.get(), row, i), PQftype(answer.get(), i)));
      }
    }
    return result;
  }

  static std::string render(const std::string& text, Oid type) {
    constexpr Oid kBytes = 17;
    constexpr Oid kDouble = 701;
    constexpr Oid kDate = 1082;
    constexpr Oid kTime = 1083;
    constexpr Oid kInstant = 1184;
    constexpr Oid kJsonb = 3802;
    switch (type) {
      case kBytes: {
        std::size_t size = 0;
        const Handle<unsigned char, PQfreemem> bytes(
            PQunescapeBytea(reinterpret_cast<const unsigned char*>(text.c_str()), &size));
        return {reinterpret_cast<const char*>(bytes.get()), size};
      }
      case kDouble:
        return fmt::format("{}", std::strtod(text.c_str(), nullptr));
      case kDate:
        return iso_date(text, text.ends_with("BC"));
      case kTime:
        return iso_clock(text);
      case kInstant: {
        const std::size_t clock = text.find(' ') + 1;
        return iso_date(text, text.ends_with("BC")) + 'T' +
               iso_clock(text.substr(clock, text.find('+') - clock)) + 'Z';
      }
      case kJsonb:
        return compact_json(text);
      default:
        return text;
    }
  }

  std::string url_;
  Handle<PGconn, PQfinish> connection_;
};

std::vector<std::string> sorted_names(const Cells& cells) {
  std::vector<std::string> names;
  for (const Cell& cell : cells) {
    if (cell == "_attachments" || cell == "_unavailable_items") continue;
    if (cell && !cell->starts_with("_notestream")) names.push_back(*cell);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::unique_ptr<SqlTarget> postgresql_target(const std::string& url) {
  return std::make_unique<PostgresqlTarget>(url);
}

SqlTarget::SqlTarget() : source_(unique_name("test")) {}

std::unique_ptr<SqlTarget> SqlTarget::create(Dialect dialect) {
  if (dialect == Dialect::kSqlite) return std::make_unique<SqliteTarget>();
  if (dialect == Dialect::kSqlServer) {
    const std::optional<std::string> url = service("SQLSERVER");
    return url ? sqlserver_target(*url) : nullptr;
  }
  if (dialect == Dialect::kMysql) {
    const std::optional<std::string> url = service("MYSQL");
    return url ? mysql_target(*url) : nullptr;
  }
  const std::optional<std::string> url = service("POSTGRESQL");
  return url ? postgresql_target(*url) : nullptr;
}

Cells SqlTarget::column(const std::string& sql) {
  Cells cells;
  for (Cells& row : rows(sql)) cells.push_back(std::move(row.at(0)));
  return cells;
}

Cell SqlTarget::cell(const std::string& sql) {
  const Cells cells = column(sql);
  if (cells.size() != 1) throw std::runtime_error(fmt::format("{}: {} rows, not one", sql, cells.size()));
  return cells.front();
}

std::vector<std::string> SqlTarget::tables() { return sorted_names(column(tables_query())); }

std::vector<std::string> SqlTarget::columns(const std::string& table) {
  return sorted_names(column(columns_query(table)));
}

}  // namespace notestream::testing
