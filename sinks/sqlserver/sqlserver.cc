#include "sinks/sqlserver/sqlserver.h"

#include <chrono>
#include <utility>

#include "proto/text.h"
#include "sinks/names.h"
#include "sinks/sqlserver/connection.h"
#include "sinks/sqlserver/json_rows.h"

namespace notestream::sinks::sqlserver {
namespace {

constexpr std::size_t kNameBytes = 128;
constexpr std::size_t kSendBytes = std::size_t{2} << 20U;
constexpr int kLongestSizedText = 4000;
constexpr const char* kByBytes = " COLLATE Latin1_General_BIN2";

bool is_key(const Column& column) { return column.storage == Storage::kKey || column.in_key; }
bool is_text(Storage storage) { return storage == Storage::kText || storage == Storage::kJson; }

class SqlServer final : public Database {
 public:
  SqlServer(const std::string& address, const std::string& source, Access access)
      : Database(access),
        schema_(free_name({.stem = source, .origin = source}, kNameBytes,
                          [](const std::string&) { return false; })) {
    if (offline()) return;
    connect(Address::parse(address), access);
    babelfish_ = query_text("SELECT @@VERSION").starts_with("Babelfish");
  }

  const Limits& limits() const override {
    using std::chrono::sys_days;
    using std::chrono::year;
    // A row has 8,060 bytes. A text keeps 26 of them at most, and the widest item is a decimal with its text.
    static const Limits kLimits{.name_bytes = kNameBytes,
                                .items_per_table = 180,
                                // As UTF-16 within JSON, it must stay under 2 GB.
                                .value_bytes = 500'000'000,
                                .earliest = sys_days(year(1) / 1 / 1),
                                .latest = sys_days(year(10'000) / 1 / 1) - Hundredths(1),
                                .finite_numbers_only = true,
                                .no_subnormal_numbers = true,
                                // Babelfish has them from PostgreSQL.
                                .reserved_columns = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}};
    return kLimits;
  }

  std::string version() override {
    const std::string text = query_text("SELECT @@VERSION");
    return text.substr(0, text.find_first_of("\r\n"));
  }

  void require_rights() override {
    if (database_missing_) {
      if (holds(
              "HAS_PERMS_BY_NAME(NULL, NULL, 'CREATE ANY DATABASE') = 1 OR IS_SRVROLEMEMBER('sysadmin') = 1"))
        return;
      throw Error(
          "the database does not exist, and the login may not create it: have an administrator do so");
    }
    if (holds("IS_MEMBER('db_owner') = 1")) return;
    const auto require = [this](const std::string& on, const char* kind, const char* right) {
      if (holds(fmt::format("HAS_PERMS_BY_NAME({}, '{}', '{}') = 1", on, kind, right))) return;
      throw Error("the SQL Server user lacks the right {} on the {}: have an administrator grant it", right,
                  fold_name(kind));
    };
    for (const char* right : {"CREATE TABLE", "CREATE VIEW"})
      require("QUOTENAME(DB_NAME())", "DATABASE", right);
    if (!has_schema()) {
      require("QUOTENAME(DB_NAME())", "DATABASE", "CREATE SCHEMA");
      return;
    }
    for (const char* right : {"ALTER", "SELECT", "INSERT", "UPDATE", "DELETE"}) {
      require(literal(quote(schema_)), "SCHEMA", right);
    }
  }

  // Sinks always take turns: the server would turn a batch's row locks into a table lock anyway.
  void begin() override {
    if (offline()) return;
    run("BEGIN TRANSACTION");
    const std::int64_t status = number(fmt::format(
        "DECLARE @status int; EXEC @status = sp_getapplock @Resource = {}, @LockMode = 'Exclusive', "
        "@LockOwner = 'Transaction', @LockTimeout = 10000; SELECT @status",
        literal("notestream." + fold_name(schema_))));
    if (status < 0) throw Contention("another sink keeps the tables of schema {} locked", quote(schema_));
  }

  void run(const std::string& sql) override { connection_->run(sql, {}); }

  void fetch(const std::string& sql, const std::vector<Storage>& types,
             const std::function<void(Row)>& visit) override {
    connection_->run(sql, {}, types, visit, tolerant());
  }

  // The likelier statement goes first, and the other only if rows are left.
  void upsert(const Table& table, const Rows& rows) override {
    JsonRows json = json_for(table);
    for (std::size_t next = 0; next < rows.count; json.clear()) {
      while (next < rows.count && json.text().size() < kSendBytes) json.add(rows.at(next++));
      std::string first = update_from(table, json);
      std::string second =
          fmt::format("{} WHERE NOT EXISTS (SELECT 1 FROM {} t WHERE {})", insert_from(table, json),
                      quote_table(table.name), same_key(table, json));
      if (rows.likely_new) std::swap(first, second);
      if (send(first, json) < json.count()) send(second, json);
    }
  }

  // Bytes do not go through JSON, so a row that has some is a statement of its own.
  void insert(const Table& table, const Rows& rows) override {
    JsonRows json = json_for(table);
    const auto flush = [&](std::string_view expression, std::optional<std::string_view> bytes = {}) {
      if (json.count() > 0) send(insert_from(table, json, expression), json, bytes);
      json.clear();
    };
    for (std::size_t index = 0; index < rows.count; ++index) {
      const Row row = rows.at(index);
      const bool has_bytes = row.back().storage == Storage::kBytes;
      if (has_bytes || json.text().size() >= kSendBytes) flush("NULL");
      json.add(row);
      if (has_bytes && row.back().text.empty()) flush("0x");
      if (has_bytes && !row.back().text.empty()) flush("?", row.back().text);
    }
    flush("NULL");
  }

  void create_schema() override {
    if (!has_schema()) execute("CREATE SCHEMA " + quote(schema_));
  }

  bool name_taken(const std::string& name) override {
    return !database_missing_ && holds(object_id(name) + " IS NOT NULL");
  }

  std::vector<std::string> column_names(const std::string& table) override {
    std::vector<std::string> names;
    query("SELECT LOWER(CAST(name AS nvarchar(128))) FROM sys.columns WHERE object_id = " + object_id(table),
          {Storage::kText}, [&names](Row row) { names.emplace_back(row[0].text); });
    return names;
  }

  std::string plain_column_type(const std::string& table, const std::string& column) override {
    std::string type;
    query(fmt::format(
              "SELECT TYPE_NAME(user_type_id), max_length, scale FROM sys.columns WHERE object_id = {} AND "
              "name = {} AND is_nullable = 1 AND is_computed = 0 AND COALESCE(default_object_id, 0) = 0",
              object_id(table), literal(column)),
          {Storage::kText, Storage::kInteger, Storage::kInteger}, [&type](Row row) {
            type = row[0].text;
            if (row[1].integer < 0) type += "(max)";
            if ((type == "datetime2" || type == "time") && row[2].integer >= 2) type += "(2)";
          });
    return type;
  }

  // A backup that is restored under another name is a copy. A failover keeps both.
  std::string storage_id(const std::string& table) override {
    return query_text(fmt::format("SELECT CONCAT(DB_NAME(), '/', {})", object_id(table)));
  }

  // ALTER COLUMN takes no expression, and converts only some types to each other, but all to and from text.
  void retype_column(const std::string& table, const Column& column, Storage from,
                     const Table& values) override {
    const std::string target = quote_table(table);
    const std::string name = quote(column.name);
    const auto alter = [&](std::string_view type) {
      execute(fmt::format("ALTER TABLE {} ALTER COLUMN {} {}", target, name, type));
    };
    execute(fmt::format("UPDATE {0} SET {1} = NULL WHERE {1} IS NOT NULL", target, name));
    if (!is_text(from) && !is_text(column.storage) &&
        (from != Storage::kDate || column.storage != Storage::kInstant)) {
      alter(type_name(Storage::kText));
    }
    alter(column_type(column));
    if (!is_text(from) || column_type(column) != type_name(Storage::kText)) reclaim(table);
    fill_column(table, column.name, values);
  }

  void drop_column(const std::string& table, const std::string& column) override {
    Database::drop_column(table, column);
    reclaim(table);
  }

  void replace_view(const std::string& view, const std::string& select) override {
    if (babelfish_) execute("DROP VIEW IF EXISTS " + quote_table(view));
    execute(fmt::format("CREATE {}VIEW {} AS {}", babelfish_ ? "" : "OR ALTER ", quote_table(view), select));
  }

  void rename_table(const std::string& table, const std::string& to) override {
    execute(fmt::format("EXEC sp_rename {}, {}, 'OBJECT'", literal(quote_table(table)), literal(to)));
  }

  void rename_column(const std::string& table, const std::string& column, const std::string& to) override {
    execute(fmt::format("EXEC sp_rename {}, {}, 'COLUMN'", literal(quote_table(table) + '.' + quote(column)),
                        literal(to)));
  }

  // An index's key has 1,700 bytes.
  bool create_index(const std::string& table, const std::string& index, const Column& column) override {
    if (is_text(column.storage) && (column.size == 0 || column.size > 425)) return false;
    return Database::create_index(table, index, column);
  }

  void drop_index(const std::string& table, const std::string& index) override {
    execute(fmt::format("DROP INDEX {} ON {}", quote(index), quote_table(table)));
  }

  std::string_view type_name(Storage storage) const override {
    switch (storage) {
      case Storage::kKey:
        return "nvarchar(200)";
      case Storage::kInteger:
        return "bigint";
      case Storage::kNumber:
        return "float";
      case Storage::kInstant:
        return "datetime2(2)";
      case Storage::kDate:
        return "date";
      case Storage::kTime:
        return "time(2)";
      case Storage::kDecimal:
        return "decimal";
      case Storage::kBytes:
        return "varbinary(max)";
      default:
        return "nvarchar(max)";
    }
  }

  // A size counts characters, and one may take two of nvarchar's units.
  std::string column_type(const Column& column) const override {
    if (column.storage == Storage::kDecimal) return Database::column_type(column);
    if (column.storage == Storage::kKey) return std::string(type_name(column.storage)) + kByBytes;
    const bool sized = column.size > 0 && 2 * column.size <= kLongestSizedText;
    return sized ? fmt::format("nvarchar({})", 2 * column.size) : std::string(type_name(column.storage));
  }

  std::string in_script(const std::string& sql) const override { return sql + ";\nGO"; }

  std::string quote(std::string_view name) const override {
    std::string out = "[";
    for (const char c : name) out.append(c == ']' ? 2 : 1, c);
    return out + ']';
  }

  std::string quote_table(std::string_view name) const override { return quote(schema_) + '.' + quote(name); }

  std::string literal(std::string_view text) const override { return 'N' + Database::literal(text); }

  std::string first_rows(const std::string& select, std::size_t count) const override {
    return fmt::format("{} OFFSET 0 ROWS FETCH NEXT {} ROWS ONLY", select, count);
  }

 private:
  void connect(const Address& address, Access access) {
    try {
      connection_ = std::make_unique<Connection>(address);
      return;
    } catch (const NoDatabase&) {
      Address server = address;
      server.database = "master";
      connection_ = std::make_unique<Connection>(server);
      if (holds(fmt::format("DB_ID({}) IS NOT NULL", literal(address.database)))) throw;
    }
    database_missing_ = access == Access::kLook;
    if (database_missing_) return;
    try {
      run("CREATE DATABASE " + quote(address.database));
    } catch (const TransientError&) {
      throw;
    } catch (const Error& error) {
      throw Error("cannot create database {}: {}; have an administrator create it", quote(address.database),
                  error.what());
    }
    connection_ = std::make_unique<Connection>(address);
  }

  // A dropped or retyped column keeps its bytes in every row until the table is rebuilt.
  void reclaim(const std::string& table) {
    if (!babelfish_) execute(fmt::format("ALTER TABLE {} REBUILD", quote_table(table)));
  }

  std::int64_t number(const std::string& sql) {
    std::int64_t result = 0;
    query(sql, {Storage::kInteger}, [&result](Row row) { result = row[0].integer; });
    return result;
  }

  bool holds(const std::string& condition) { return number("SELECT 1 WHERE " + condition) == 1; }
  bool has_schema() { return holds(fmt::format("SCHEMA_ID({}) IS NOT NULL", literal(schema_))); }
  std::string object_id(const std::string& table) const {
    return fmt::format("OBJECT_ID({})", literal(quote_table(table)));
  }

  JsonRows json_for(const Table& table) const {
    std::vector<std::string> types;
    types.reserve(table.columns.size());
    for (const Column& column : table.columns) {
      // Text is read at any length, since OPENJSON would silently cut it to a size.
      types.emplace_back(column.storage == Storage::kDecimal ? column_type(column)
                                                             : type_name(column.storage));
    }
    return {std::move(types), babelfish_};
  }

  std::string same_key(const Table& table, const JsonRows& json) const {
    std::string condition;
    for (std::size_t i = 0; i < table.columns.size() && is_key(table.columns[i]); ++i) {
      const Column& column = table.columns[i];
      condition += fmt::format("{}t.{} = {}{}", i == 0 ? "" : " AND ", quote(column.name), json.cell(i),
                               column.storage == Storage::kKey ? kByBytes : "");
    }
    return condition;
  }

  std::string update_from(const Table& table, const JsonRows& json) const {
    std::string assignments;
    std::string version;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      const Column& column = table.columns[i];
      if (is_key(column)) continue;
      assignments +=
          fmt::format("{}{} = {}", assignments.empty() ? "" : ",", quote(column.name), json.cell(i));
      if (column.name == kVersionColumn) version = json.cell(i);
    }
    return fmt::format("UPDATE t SET {} FROM {} JOIN {} t ON {} WHERE {} >= t.{}", assignments, json.source(),
                       quote_table(table.name), same_key(table, json), version, kVersionColumn);
  }

  // `bytes` is the expression for a column of kBytes.
  std::string insert_from(const Table& table, const JsonRows& json, std::string_view bytes = "NULL") const {
    std::string cells;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      cells += i == 0 ? "" : ",";
      cells += table.columns[i].storage == Storage::kBytes ? fmt::format("CAST({} AS varbinary(max))", bytes)
                                                           : json.cell(i);
    }
    return fmt::format("INSERT INTO {} ({}) SELECT {} FROM {}", quote_table(table.name),
                       column_list(table.columns), cells, json.source());
  }

  // Returns how many rows the statement wrote.
  std::size_t send(const std::string& statement, const JsonRows& json,
                   std::optional<std::string_view> bytes = {}) {
    std::size_t written = 0;
    const Storage type = Storage::kInteger;
    connection_->run(fmt::format("DECLARE @rows nvarchar(max) = ?; {}; SELECT @@ROWCOUNT", statement),
                     {.text = json.text(), .bytes = bytes}, {&type, 1},
                     [&written](Row row) { written = static_cast<std::size_t>(row[0].integer); });
    return written;
  }

  std::string schema_;
  std::unique_ptr<Connection> connection_;
  bool database_missing_ = false;  // Only with Access::kLook.
  bool babelfish_ = false;         // It can neither alter a view nor rebuild a table.
};

}  // namespace

std::string describe(const std::string& address) { return Address::parse(address).public_url(); }

std::unique_ptr<Database> open(const std::string& address, const std::string& source, Access access) {
  return std::make_unique<SqlServer>(address, source, access);
}

}  // namespace notestream::sinks::sqlserver
