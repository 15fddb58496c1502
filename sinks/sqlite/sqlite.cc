#include "sinks/sqlite/sqlite.h"

#include <sqlite3.h>
#include <sys/stat.h>

#include <cmath>
#include <filesystem>

#include "base/access.h"
#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"

namespace notestream::sinks::sqlite {
namespace {

using Statement = Handle<sqlite3_stmt, sqlite3_finalize>;

constexpr int kBusyMilliseconds = 5000;
constexpr int kPageBytes = 16384;
constexpr int kShortWalPages = (4U << 20U) / kPageBytes;
constexpr int kLongWalPages = (256U << 20U) / kPageBytes;
constexpr std::size_t kLargestBoundBlob = std::size_t{4} << 20U;

std::filesystem::path path_of(std::string_view address) {
  if (address.starts_with("//")) address.remove_prefix(2);
  if (address.empty()) throw UsageError("the target sqlite: names no file: write sqlite:FILE");
  return address;
}

class Sqlite final : public Database {
 public:
  // An absolute path is never taken for a URI or for :memory:.
  Sqlite(const std::string& address, Access access)
      : Database(access), name_(describe(address)), path_(std::filesystem::absolute(path_of(address))) {
    if (offline()) return;
    if (access == Access::kLook) {
      connect_to_look();
      return;
    }
    // SQLite would make the file readable by all. Its WAL inherits the mode.
    if (!exists("")) File::open_or_create(path_);
    connect(path_.c_str(), SQLITE_OPEN_READWRITE);
    // The caches of all files of the process share this.
    sqlite3_soft_heap_limit64(std::int64_t{64} << 20U);
    // Only a new file takes it.
    execute(fmt::format("PRAGMA page_size = {}", kPageBytes));
    // With legacy_alter_table, a view outlives the moment in which retype_column() has dropped its column.
    execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -49152;"
        "PRAGMA journal_size_limit = 335544320; PRAGMA legacy_alter_table = ON");
    sqlite3_wal_hook(connection_.get(), after_commit, this);
  }

  const Limits& limits() const override {
    // Of 2,000 columns, each item can take two.
    static const Limits kLimits{
        .name_bytes = 128, .items_per_table = 990, .reserved_table_prefix = "sqlite_"};
    return kLimits;
  }

  std::string version() override { return fmt::format("SQLite {}", sqlite3_libversion()); }

  // The WAL is a file beside the database.
  void require_rights() override {
    const std::filesystem::path folder = path_.parent_path();
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
      throw Error("there is no folder {}: create it, or pass another --to", folder.string());
    }
    try {
      require_writable_folder(folder);
      require_writable_file(path_);
    } catch (const Error& error) {
      throw Error("{}: give this user the file and its folder, or pass another --to", error.what());
    }
  }

  void begin() override { execute("BEGIN IMMEDIATE"); }

  void run(const std::string& sql) override {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  void fetch(const std::string& sql, const std::vector<Storage>& types,
             const std::function<void(Row)>& visit) override {
    const Statement statement = prepare(sql);
    std::vector<Value> row(types.size());
    while (check(sqlite3_step(statement.get())) == SQLITE_ROW) {
      for (std::size_t i = 0; i < row.size(); ++i)
        row[i] = read(statement.get(), static_cast<int>(i), types[i]);
      visit(row);
    }
  }

  void upsert(const Table& table, const Rows& rows) override {
    write_rows(insert_on_conflict(table, placeholders(table)), table, rows);
  }

  void insert(const Table& table, const Rows& rows) override {
    write_rows(fmt::format("INSERT INTO {} ({}) {}", quote(table.name), column_list(table.columns),
                           placeholders(table)),
               table, rows);
  }

  void replace_view(const std::string& view, const std::string& select) override {
    execute("DROP VIEW IF EXISTS " + quote(view));
    execute(fmt::format("CREATE VIEW {} AS {}", quote(view), select));
  }

  bool name_taken(const std::string& name) override {
    bool taken = false;
    query("SELECT 1 FROM sqlite_master WHERE name = " + literal(name) + " COLLATE NOCASE", {},
          [&taken](Row) { taken = true; });
    return taken;
  }

  std::vector<std::string> column_names(const std::string& table) override {
    std::vector<std::string> names;
    query(fmt::format("SELECT lower(name) FROM pragma_table_xinfo({})", literal(table)), {Storage::kText},
          [&names](Row row) { names.emplace_back(row[0].text); });
    return names;
  }

  // By SQLite's rules of affinity.
  std::string plain_column_type(const std::string& table, const std::string& column) override {
    return query_text(fmt::format(
        "SELECT CASE WHEN type LIKE '%INT%' THEN '' "
        "WHEN type LIKE '%CHAR%' OR type LIKE '%CLOB%' OR type LIKE '%TEXT%' THEN 'TEXT' "
        "WHEN type LIKE '%REAL%' OR type LIKE '%FLOA%' OR type LIKE '%DOUB%' THEN 'REAL' ELSE '' END "
        "FROM pragma_table_xinfo({}) WHERE lower(name) = {} AND NOT \"notnull\" AND NOT hidden AND "
        "dflt_value IS NULL",
        literal(table), literal(column)));
  }

  std::string storage_id(const std::string& /*table*/) override {
    struct stat file{};
    if (::stat(sqlite3_db_filename(connection_.get(), "main"), &file) != 0) {
      throw Error("{}: the file was removed while in use", name_);
    }
    return std::to_string(file.st_ino);
  }

  void retype_column(const std::string& table, const Column& column, Storage from,
                     const Table& values) override {
    if (type_name(from) != type_name(column.storage)) {
      drop_column(table, column.name);
      add_column(table, column);
    }
    fill_column(table, column.name, values);
  }

  std::string_view type_name(Storage storage) const override {
    if (storage == Storage::kKey) return "TEXT NOT NULL";
    if (storage == Storage::kInteger) return "INTEGER";
    if (storage == Storage::kBytes) return "BLOB";
    return storage == Storage::kNumber ? "REAL" : "TEXT";
  }

  // Any column but one of text would round a decimal to a double.
  std::string column_type(const Column& column) const override {
    return std::string(type_name(column.storage));
  }

 private:
  // Keys are random, so each large commit rewrites most of the index. Moving the WAL into the file only after
  // several of them writes those pages once. Small commits keep the WAL short, as SQLite would.
  static int after_commit(void* opaque, sqlite3* connection, const char* schema, int wal_pages) {
    int& before = static_cast<Sqlite*>(opaque)->wal_pages_;
    const bool large = wal_pages - (wal_pages > before ? before : 0) >= kShortWalPages;
    before = wal_pages;
    if (wal_pages < (large ? kLongWalPages : kShortWalPages)) return SQLITE_OK;
    int moved = 0;
    // The commit stands whatever becomes of this, and the next one tries again.
    sqlite3_wal_checkpoint_v2(connection, schema, SQLITE_CHECKPOINT_PASSIVE, nullptr, &moved);
    if (moved == wal_pages) before = 0;
    return SQLITE_OK;
  }

  bool exists(const char* suffix) const {
    std::error_code ignored;
    return std::filesystem::exists(path_.string() + suffix, ignored);
  }

  void connect(const char* file, int mode) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(file, &opened, mode | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    check(status);
    sqlite3_busy_timeout(opened, kBusyMilliseconds);
  }

  // A read-only connection would leave a new WAL behind, and any other would move a crashed writer's into the
  // file.
  void connect_to_look() {
    const bool in_use = exists("-wal") || exists("-journal");
    connect(exists("") ? path_.c_str() : ":memory:", in_use ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    execute("PRAGMA query_only = ON; PRAGMA cache_size = -24576; PRAGMA schema_version");
  }

  static std::string placeholders(const Table& table) {
    std::string values = "VALUES (?";
    for (std::size_t i = 1; i < table.columns.size(); ++i) values += ",?";
    return values + ")";
  }

  void write_rows(const std::string& sql, const Table& table, const Rows& rows) {
    const Statement statement = prepare(sql);
    std::vector<std::string> scratch(table.columns.size());
    for (std::size_t index = 0; index < rows.count; ++index) {
      const Row row = rows.at(index);
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (!row[i].null()) check(bind(statement.get(), static_cast<int>(i + 1), row[i], scratch[i]));
      }
      check(sqlite3_step(statement.get()));
      sqlite3_reset(statement.get());
      sqlite3_clear_bindings(statement.get());
      if (is_streamed(row.back())) fill_blob(table, row.back().text);
    }
  }

  // SQLite builds each row in memory, all but the zeros that end it. So large content goes in afterwards.
  static bool is_streamed(const Value& value) {
    return value.storage == Storage::kBytes && value.text.size() > kLargestBoundBlob;
  }

  void fill_blob(const Table& table, std::string_view bytes) {
    sqlite3_blob* opened = nullptr;
    check(sqlite3_blob_open(connection_.get(), "main", table.name.c_str(), table.columns.back().name.c_str(),
                            sqlite3_last_insert_rowid(connection_.get()), 1, &opened));
    const Handle<sqlite3_blob, sqlite3_blob_close> blob(opened);
    check(sqlite3_blob_write(opened, bytes.data(), static_cast<int>(bytes.size()), 0));
  }

  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    const char* const cause = sqlite3_errmsg(connection_.get());
    if (status == SQLITE_BUSY || status == SQLITE_LOCKED) {
      throw Contention("{}: {}: another program is writing to it", name_, cause);
    }
    if (status == SQLITE_FULL ||
        (status == SQLITE_IOERR && sqlite3_system_errno(connection_.get()) == ENOSPC)) {
      throw TransientError("{}: the disk is full, so free some space", name_);
    }
    throw Error("{}: {}", name_, cause);
  }

  Statement prepare(const std::string& sql) const {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    return Statement(statement);
  }

  static int bind(sqlite3_stmt* statement, int index, const Value& value, std::string& scratch) {
    std::string_view text = value.text;
    switch (value.storage) {
      case Storage::kInteger:
        return sqlite3_bind_int64(statement, index, value.integer);
      case Storage::kBytes:
        if (is_streamed(value)) return sqlite3_bind_zeroblob64(statement, index, text.size());
        return sqlite3_bind_blob64(statement, index, text.data(), text.size(), SQLITE_STATIC);
      case Storage::kNumber:
        if (!std::isnan(value.number)) return sqlite3_bind_double(statement, index, value.number);
        text = "nan";  // As a number, SQLite would store NULL.
        break;
      case Storage::kInstant:
      case Storage::kDate:
      case Storage::kTime:
        scratch.clear();
        value.time().append_to(scratch);
        text = scratch;
        break;
      default:
        break;
    }
    return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  Value read(sqlite3_stmt* statement, int index, Storage storage) const {
    const int stored_as = sqlite3_column_type(statement, index);
    if (stored_as == SQLITE_NULL) return {};
    if (storage == Storage::kInteger && (stored_as == SQLITE_INTEGER || !tolerant())) {
      return Value::of(std::int64_t{sqlite3_column_int64(statement, index)});
    }
    if (storage == Storage::kNumber && stored_as == SQLITE_FLOAT) {
      return Value::of(sqlite3_column_double(statement, index));
    }
    const auto* const bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
    const std::string_view text(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, index)));
    if (storage == Storage::kKey || storage == Storage::kText || storage == Storage::kJson ||
        storage == Storage::kBytes || storage == Storage::kDecimal) {
      return {.storage = storage, .text = text};
    }
    if (storage == Storage::kNumber && text == "nan") return Value::of(std::nan(""));
    const Value time = Value::of(Time::parse(text).value_or(Time{}));
    if (time.storage != storage) {
      if (tolerant()) return {.storage = Storage::kBytes, .text = text};
      throw Error("{}: column {} holds a value that notestream did not write", name_,
                  sqlite3_column_name(statement, index));
    }
    return time;
  }

  std::string name_;
  std::filesystem::path path_;
  int wal_pages_ = 0;  // After the last commit.
  Handle<sqlite3, sqlite3_close> connection_;
};

}  // namespace

std::string describe(const std::string& address) { return "sqlite:" + path_of(address).string(); }

std::unique_ptr<Database> open(const std::string& address, const std::string& /*source*/, Access access) {
  return std::make_unique<Sqlite>(address, access);
}

}  // namespace notestream::sinks::sqlite
