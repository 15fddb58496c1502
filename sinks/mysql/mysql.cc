#include "sinks/mysql/mysql.h"

#include <mysqld_error.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/log.h"
#include "sinks/mysql/journal.h"
#include "sinks/mysql/rows.h"
#include "sinks/mysql/types.h"
#include "sinks/names.h"

namespace notestream::sinks::mysql {
namespace {

constexpr int kLargestScale = 30;

// A change of shape commits whatever came before it. So the Journal can undo each, writes to the catalogue
// wait for commit(), and callers change shapes before they write documents.
class Mysql final : public Database {
 public:
  Mysql(const Address& address, const std::string& source, Access access)
      : Database(access),
        writing_(access == Access::kWrite),
        schema_(address.database.empty() ? free_name({.stem = source, .origin = source}, kNameBytes,
                                                     [](const std::string&) { return false; })
                                         : address.database),
        // Some servers ignore the case of a database's name.
        lock_(fmt::format("'notestream.{:016x}'", hash_of(plain_name(schema_)))),
        connection_(offline() ? nullptr : std::make_unique<Connection>(address)),
        journal_(offline() ? nullptr : std::make_unique<Journal>(*connection_, quote_table(Journal::kTable))),
        limits_(limits_for(offline() ? Limits().value_bytes : connection_->packet_bytes())) {}

  ~Mysql() override {
    if (!journal_ || !journal_->in_use()) return;
    try {
      connection_->execute("ROLLBACK");
      journal_->settle();
    } catch (const std::exception& error) {
      log::debug("the next run undoes the changes to the tables: {}", error.what());
    }
  }

  const Limits& limits() const override { return limits_; }

  std::string version() override {
    const std::string version = query_text("SELECT version()");
    return (version.find("MariaDB") == std::string::npos ? "MySQL " : "MariaDB ") +
           version.substr(0, version.find('-'));
  }

  // Preparing a statement checks the rights that it needs, those of roles too, and runs nothing.
  void require_rights() override {
    if (query_text("SELECT @@read_only + 0") == "1") throw Error("the server is read-only: use the primary");
    for (const char* probe : {"CREATE TABLE {} (a int)", "DROP TABLE {}", "INSERT INTO {} VALUES (1)",
                              "SELECT 1 FROM {}", "UPDATE {} SET a = 1", "DELETE FROM {}"}) {
      try {
        connection_->execute("PREPARE probe FROM " +
                                 literal(fmt::format(fmt::runtime(probe), quote_table("_notestream_probe"))),
                             {ER_NO_SUCH_TABLE, ER_BAD_DB_ERROR});
      } catch (const TransientError&) {
        throw;
      } catch (const Error& error) {
        throw Error("{}: {}", error.what(), grant_advice());
      }
    }
  }

  // The lock is the session's, so no commit ends it. The idle timeout takes it from a sink that has stalled.
  void begin() override {
    if (!writing_ || recording()) return;
    connection_->execute("SET wait_timeout = 20");
    if (query_text(fmt::format("SELECT GET_LOCK({}, 10)", lock_)) != "1") {
      throw Contention("another sink has been writing to database {} for 10 s", quote(schema_));
    }
    locked_ = true;
    has_journal_ = has_journal_ || name_taken(Journal::kTable);
    if (has_journal_) journal_->settle();
  }

  void commit() override {
    if (!std::exchange(locked_, false)) return;
    for (const std::string& sql : std::exchange(deferred_, {})) connection_->execute(sql);
    if (journal_->in_use()) journal_->cancel();
    connection_->execute("COMMIT");
    if (journal_->in_use()) journal_->settle();
    created_.clear();
    connection_->execute(fmt::format("SET wait_timeout = 2000000, @released = RELEASE_LOCK({})", lock_));
  }

  // The server takes any unique index for the key. The first assignment fails where it has met another row.
  void upsert(const Table& table, const Rows& rows) override {
    std::string same_key;
    std::string assignments;
    const auto assign = [&](std::string_view name) {
      assignments +=
          fmt::format(",{0}=IF(VALUES({1})>={1},VALUES({0}),{0})", quote(name), quote(kVersionColumn));
    };
    for (const Column& column : table.columns) {
      if (column.storage == Storage::kKey || column.in_key) {
        same_key += fmt::format("{0}=VALUES({0}) AND ", quote(column.name));
      } else if (column.name != kVersionColumn) {
        assign(column.name);
      }
    }
    assign(kVersionColumn);
    send(table, rows,
         fmt::format(" ON DUPLICATE KEY UPDATE {0}=IF({1}1,{0},NULL){2}", quote(table.columns.front().name),
                     same_key, assignments));
  }

  void insert(const Table& table, const Rows& rows) override { send(table, rows, ""); }

  void create_schema() override {
    if (!query_text("SELECT 1 FROM information_schema.schemata WHERE schema_name = " + literal(schema_))
             .empty()) {
      return;
    }
    const std::string sql = fmt::format(
        "CREATE DATABASE IF NOT EXISTS {} CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", quote(schema_));
    if (!live()) {
      execute(sql);
    } else if (!connection_->execute(sql, {ER_DBACCESS_DENIED_ERROR})) {
      throw Error("the MySQL user may not create database {}: {}", quote(schema_), grant_advice());
    }
  }

  bool name_taken(const std::string& name) override {
    return !query_text(about("1", "tables", name)).empty();
  }

  std::vector<std::string> column_names(const std::string& table) override {
    std::vector<std::string> names;
    query(about("lower(column_name)", "columns", table), {Storage::kText},
          [&names](Row row) { names.emplace_back(row[0].text); });
    return names;
  }

  // MariaDB spells a missing default as the word.
  std::string plain_column_type(const std::string& table, const std::string& column) override {
    const std::string type = query_text(
        about_column("column_type", table, column) +
        " AND is_nullable = 'YES' AND coalesce(column_default, 'NULL') = 'NULL' AND extra = '' AND "
        "coalesce(character_set_name, 'utf8mb4') = 'utf8mb4'");
    return type == "bigint(20)" ? "bigint" : type;
  }

  std::string storage_id(const std::string& table) override {
    return query_text(about("concat(table_schema, '/', create_time)", "tables", table));
  }

  // In place, so the column keeps its position and its indexes.
  void retype_column(const std::string& table, const Column& column, Storage /*from*/,
                     const Table& values) override {
    const std::string modify =
        fmt::format("ALTER TABLE {} MODIFY {} ", quote_table(table), quote(column.name));
    const std::string clear = fmt::format("UPDATE {} SET {} = NULL", quote_table(table), quote(column.name));
    const std::string before = declared_type(table, column.name);
    keep_values(table, column.name);
    // Any value converts to text, and a date to an instant. Others might be refused.
    const bool converts = column_type(column) == "longtext" || before == "date";
    if (!converts) execute(clear);
    if (before != column_type(column)) change(modify + column_type(column), {clear, modify + before});
    execute(copy_values(table, column.name, values.name, values.columns.back().name));
  }

  void fill_column(const std::string& table, const std::string& column, const Table& values) override {
    keep_values(table, column);
    execute(copy_values(table, column, values.name, values.columns.back().name));
  }

  void create_table(const Table& table) override {
    const auto key_end = std::ranges::find_if_not(
        table.columns, [](const Column& column) { return column.storage == Storage::kKey || column.in_key; });
    const std::string key = column_list({table.columns.begin(), key_end});
    change(
        fmt::format("CREATE TABLE {} ({}{}) {}", quote_table(table.name), column_definitions(table.columns),
                    key.empty() ? "" : ",PRIMARY KEY (" + key + ")", kTableOptions),
        {"DROP TABLE " + quote_table(table.name)});
    created_.push_back(quote_table(table.name));
  }

  void replace_view(const std::string& view, const std::string& select) override {
    const std::string create = fmt::format("CREATE OR REPLACE VIEW {} AS ", quote_table(view));
    if (live()) {
      change_view(create + select, view);
    } else {
      execute(create + select);
    }
  }

  void add_column(const std::string& table, const Column& column) override {
    change(fmt::format("ALTER TABLE {} ADD {}", quote_table(table), column_definitions({&column, 1})),
           {drop_column_sql(table, column.name)});
  }

  void drop_column(const std::string& table, const std::string& column) override {
    const std::string type = declared_type(table, column);
    keep_values(table, column);
    change(drop_column_sql(table, column),
           {fmt::format("ALTER TABLE {} ADD {} {}", quote_table(table), quote(column), type)});
  }

  void rename_table(const std::string& table, const std::string& to) override {
    constexpr const char* kRename = "RENAME TABLE {} TO {}";
    change(fmt::format(kRename, quote_table(table), quote_table(to)),
           {fmt::format(kRename, quote_table(to), quote_table(table))});
  }

  void rename_column(const std::string& table, const std::string& column, const std::string& to) override {
    constexpr const char* kRename = "ALTER TABLE {} RENAME COLUMN {} TO {}";
    change(fmt::format(kRename, quote_table(table), quote(column), quote(to)),
           {fmt::format(kRename, quote_table(table), quote(to), quote(column))});
  }

  bool create_index(const std::string& table, const std::string& index, const Column& column) override {
    change(create_index_sql(table, index,
                            quote(column.name) + (column_type(column) == "longtext" ? "(191)" : "")),
           {drop_index_sql(table, index)});
    return true;
  }

  void drop_index(const std::string& table, const std::string& index) override {
    const std::string key = query_text(
        about("concat('`', replace(column_name, '`', '``'), '`', coalesce(concat('(', sub_part, ')'), ''))",
              "statistics", table) +
        " AND index_name = " + literal(index));
    if (live() && key.empty()) return;
    change(drop_index_sql(table, index), {create_index_sql(table, index, key)});
  }

  std::string_view type_name(Storage storage) const override { return sql_type(storage); }

  // A varchar counts in full towards a row's limits, so text of a given size is longtext too.
  std::string column_type(const Column& column) const override {
    if (column.storage == Storage::kKey && column.name == "_unid") return "varchar(32)";
    if (column.storage == Storage::kDecimal && column.scale <= kLargestScale)
      return Database::column_type(column);
    return std::string(type_name(column.storage));
  }

  std::string in_script(const std::string& sql) const override {
    const bool ascii = std::ranges::all_of(sql, [](unsigned char c) { return c < 0x80; });
    const bool needs_names = !ascii || sql.find(" VIEW ") != std::string::npos;
    return (needs_names ? "SET NAMES utf8mb4 COLLATE utf8mb4_bin;\n" : "") + sql + ';';
  }

  std::string quote(std::string_view name) const override {
    std::string out = "`";
    for (const char c : name) out.append(c == '`' ? 2 : 1, c);
    return out += '`';
  }

  std::string quote_table(std::string_view name) const override { return quote(schema_) + '.' + quote(name); }
  std::string literal(std::string_view text) const override { return string_literal(text); }

 protected:
  void run(const std::string& sql) override {
    if (const auto table = subject(sql, "DROP TABLE ")) {
      const std::string spare = quote_table(journal().spare_name());
      journal().change(fmt::format("RENAME TABLE {} TO {}", quote_table(*table), spare),
                       {fmt::format("RENAME TABLE {} TO {}", spare, quote_table(*table))},
                       "DROP TABLE " + spare);
    } else if (const auto made = subject(sql, "CREATE VIEW ")) {
      change_view(sql, *made);
    } else if (const auto dropped = subject(sql, "DROP VIEW ")) {
      change_view(sql, *dropped);
    } else if (locked_ && writes_catalogue(sql)) {
      deferred_.push_back(sql);
    } else {
      connection_->execute(sql);
    }
  }

  void fetch(const std::string& sql, const std::vector<Storage>& types,
             const std::function<void(Row)>& visit) override {
    // A query of the catalogue must see the writes that wait.
    const bool preview = !deferred_.empty() && sql.find(".`_notestream_") != std::string::npos;
    if (preview) {
      connection_->execute("SAVEPOINT preview");
      for (const std::string& write : deferred_) connection_->execute(write);
    }
    std::vector<Value> row(types.size());
    connection_->query(sql, [&](Connection::Cells cells) {
      for (std::size_t i = 0; i < row.size(); ++i) {
        const auto& cell = cells[i];
        row[i] = cell ? decode_cell(tolerant(), *cell, [&, text = *cell] { return decode(text, types[i]); })
                      : Value{};
      }
      visit(row);
    });
    if (preview) connection_->execute("ROLLBACK TO preview");
  }

 private:
  static XXH64_hash_t hash_of(const std::string& text) { return XXH64(text.data(), text.size(), 0); }

  bool live() const { return !offline() && !recording(); }

  Journal& journal() {
    if (!has_journal_) journal_->create();
    has_journal_ = true;
    return *journal_;
  }

  void change(const std::string& sql, const std::vector<std::string>& undo) {
    if (live()) {
      journal().change(sql, undo);
    } else {
      execute(sql);
    }
  }

  void change_view(const std::string& sql, const std::string& view) {
    const std::string before = query_text(about("view_definition", "views", view));
    if (before.empty() && name_taken(view)) {
      throw Error("the MySQL user may not read the definition of view {}: {}", view, grant_advice());
    }
    journal().change_view(
        sql, before.empty() ? "DROP VIEW IF EXISTS " + quote_table(view)
                            : fmt::format("CREATE OR REPLACE VIEW {} AS {}", quote_table(view), before));
  }

  // Copies the column aside, from where an undo restores it.
  void keep_values(const std::string& table, const std::string& column) {
    if (!live()) return;
    const std::string spare = journal().spare_name();
    const std::string drop = "DROP TABLE " + quote_table(spare);
    journal().change(fmt::format("CREATE TABLE {} (_unid varchar(32) PRIMARY KEY, kept {}) {}",
                                 quote_table(spare), declared_type(table, column), kTableOptions),
                     {drop}, drop);
    journal().change(fmt::format("INSERT INTO {} SELECT _unid, {} FROM {}", quote_table(spare), quote(column),
                                 quote_table(table)),
                     {copy_values(table, column, spare, "kept")});
  }

  std::string copy_values(const std::string& table, const std::string& column, const std::string& from,
                          const std::string& from_column) const {
    return fmt::format("UPDATE {} t JOIN {} s ON s._unid = t._unid SET t.{} = s.{}", quote_table(table),
                       quote_table(from), quote(column), quote(from_column));
  }

  // Without FORCE the column would only be hidden, and still count towards the row's limits.
  std::string drop_column_sql(const std::string& table, const std::string& column) const {
    return fmt::format("ALTER TABLE {} DROP COLUMN {}, FORCE", quote_table(table), quote(column));
  }

  std::string create_index_sql(const std::string& table, const std::string& index,
                               const std::string& key) const {
    return fmt::format("CREATE INDEX {} ON {} ({})", quote(index), quote_table(table), key);
  }

  std::string drop_index_sql(const std::string& table, const std::string& index) const {
    return fmt::format("DROP INDEX {} ON {}", quote(index), quote_table(table));
  }

  // The table or view that follows `verb`, if the statement starts so.
  std::optional<std::string> subject(const std::string& sql, std::string_view verb) const {
    const std::string lead = fmt::format("{}{}.`", verb, quote(schema_));
    if (!sql.starts_with(lead)) return std::nullopt;
    std::string name;
    for (std::size_t i = lead.size(); i < sql.size() && (sql[i] != '`' || sql[++i] == '`'); ++i)
      name += sql[i];
    return name;
  }

  // What goes into a new table is undone with that table.
  bool writes_catalogue(const std::string& sql) const {
    return std::ranges::any_of(std::array{"INSERT INTO ", "UPDATE ", "DELETE FROM "}, [&](const char* verb) {
      const auto table = subject(sql, verb);
      return table && table->starts_with("_notestream_") &&
             std::ranges::count(created_, quote_table(*table)) == 0;
    });
  }

  std::string about(std::string_view what, std::string_view list, const std::string& table) const {
    return fmt::format("SELECT {} FROM information_schema.{} WHERE table_schema = {} AND table_name = {}",
                       what, list, literal(schema_), literal(table));
  }

  // The names' own collation takes é for e.
  std::string about_column(std::string_view what, const std::string& table, const std::string& column) const {
    return fmt::format("{} AND lower(CONVERT(column_name USING utf8mb4)) COLLATE utf8mb4_bin = lower({})",
                       about(what, "columns", table), literal(column));
  }

  std::string declared_type(const std::string& table, const std::string& column) {
    return query_text(about_column("column_type", table, column));
  }

  std::string grant_advice() const {
    return fmt::format("have an administrator run GRANT ALL ON {}.* TO the user", quote(schema_));
  }

  void send(const Table& table, const Rows& rows, const std::string& tail) {
    const std::string head =
        fmt::format("INSERT INTO {} ({}) VALUES ", quote_table(table.name), column_list(table.columns));
    if (!send_rows(*connection_, head, rows, tail)) {
      throw Error("a unique index or a NOT NULL of table {} refuses a row", table.name);
    }
  }

  bool writing_;
  std::string schema_;
  std::string lock_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Journal> journal_;
  Limits limits_;
  bool has_journal_ = false;
  bool locked_ = false;
  // Of the open transaction.
  std::vector<std::string> created_;
  std::vector<std::string> deferred_;
};

}  // namespace

std::string describe(const std::string& address) { return Address::parse(address).public_url(); }

std::unique_ptr<Database> open(const std::string& address, const std::string& source, Access access) {
  return std::make_unique<Mysql>(Address::parse(address), source, access);
}

}  // namespace notestream::sinks::mysql
