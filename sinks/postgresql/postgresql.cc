#include "sinks/postgresql/postgresql.h"

#include <algorithm>
#include <chrono>
#include <iterator>

#include "base/error.h"
#include "sinks/names.h"
#include "sinks/postgresql/binary.h"
#include "sinks/postgresql/connection.h"

namespace notestream::sinks::postgresql {
namespace {

constexpr const char* kScheme = "postgresql://";
constexpr std::size_t kNameBytes = 63;
// Up to here, one INSERT with parameters is quicker than making a table to COPY into.
constexpr std::size_t kMaxInlineValues = 2000;
constexpr std::size_t kSendBytes = std::size_t{64} << 10U;
constexpr int kLongestOrderedText = 850;
constexpr unsigned kLongestCopyPause = 64;

class Postgresql final : public Database {
 public:
  Postgresql(const std::string& address, const std::string& source, Access access)
      : Database(access),
        connection_(offline() ? nullptr : std::make_unique<Connection>(kScheme + address)),
        schema_(free_name({.stem = source, .origin = source}, kNameBytes,
                          [](const std::string&) { return false; })) {}

  const Limits& limits() const override {
    using std::chrono::sys_days;
    // A row has 8,160 bytes, of which a value keeps 24 at most when the rest of it is moved out of line.
    static const Limits kLimits{.name_bytes = kNameBytes,
                                .items_per_table = 320,
                                .earliest = sys_days(std::chrono::year(-4713) / 11 / 24),
                                .latest = sys_days(std::chrono::days(106'000'000)),
                                .reserved_columns = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}};
    return kLimits;
  }

  std::string version() override {
    return query_text("SELECT 'PostgreSQL ' || current_setting('server_version')");
  }

  void require_rights() override {
    if (any_row("SELECT WHERE current_setting('transaction_read_only')::boolean")) {
      throw Error(
          "the connection is read-only: use the primary server, with default_transaction_read_only off");
    }
    if (has_schema()) {
      require_rights_in_schema();
    } else {
      require_right_to_create_schema();
    }
    if (!any_row("SELECT WHERE has_database_privilege(current_database(), 'TEMPORARY')")) {
      throw Error(
          "the PostgreSQL user may not create temporary tables: have an administrator grant it TEMPORARY on "
          "the database");
    }
  }

  void begin() override { execute(begin_with("pg_advisory_xact_lock")); }

  void begin_shared(std::span<const std::int32_t> partitions) override {
    std::string sql = begin_with("pg_advisory_xact_lock_shared");
    for (const std::int32_t partition : partitions) {
      sql += fmt::format(";SELECT pg_advisory_xact_lock(hashtext({}), {})", literal("notestream." + schema_),
                         partition);
    }
    execute(sql);
  }

  void run(const std::string& sql) override { connection_->execute(sql); }

  void fetch(const std::string& sql, const std::vector<Storage>& types,
             const std::function<void(Row)>& visit) override {
    std::vector<Value> row(types.size());
    std::vector<std::string> scratch(types.size());
    connection_->query(sql, [&](Connection::Cells cells) {
      for (std::size_t i = 0; i < row.size(); ++i) {
        const auto& cell = cells[i];
        row[i] = cell ? decode_cell(tolerant(), kUnreadableCell,
                                    [&, bytes = *cell] { return decode(bytes, types[i], scratch[i]); })
                      : Value{};
      }
      visit(row);
    });
  }

  void upsert(const Table& table, const Rows& rows) override {
    if (rows.count * table.columns.size() <= kMaxInlineValues) {
      upsert_inline(table, rows);
    } else if (!rows.likely_new || !try_copy_into(table, rows)) {
      upsert_staged(table, rows);
    }
  }

  void insert(const Table& table, const Rows& rows) override {
    if (!copy(quote_table(table.name), table, rows)) {
      throw Error("a unique index of table {} refuses a row", table.name);
    }
  }

  // IF NOT EXISTS would need the right to create schemas even where this one exists.
  void create_schema() override {
    if (has_schema()) return;
    if (!recording()) require_right_to_create_schema();
    execute("CREATE SCHEMA " + quote(schema_));
  }

  // A table also needs its name as a type. Array types make way by themselves.
  bool name_taken(const std::string& name) override {
    return any_row(fmt::format(
        "SELECT FROM pg_namespace n WHERE nspname = {0} AND ("
        "EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = {1}) OR "
        "EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND typname = {1} AND typelem = 0))",
        literal(schema_), literal(name)));
  }

  std::vector<std::string> column_names(const std::string& table) override {
    std::vector<std::string> names;
    query(fmt::format("SELECT attname::text FROM pg_attribute WHERE attrelid = {}::regclass",
                      literal(quote_table(table))),
          {Storage::kText}, [&names](Row row) { names.emplace_back(row[0].text); });
    return names;
  }

  std::string plain_column_type(const std::string& table, const std::string& column) override {
    const std::string type = query_text(fmt::format(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = {}::regclass AND "
        "attname = {} AND NOT attnotnull AND NOT atthasdef",
        literal(quote_table(table)), literal(column)));
    if (type == "character varying") return "text";
    if (type == "timestamp with time zone") return "timestamptz";
    return type == "time without time zone" ? "time" : type;
  }

  // These outlast a failover, but neither a dump nor CREATE DATABASE from a template.
  std::string storage_id(const std::string& table) override {
    return query_text(fmt::format(
        "SELECT oid || '/' || {}::regclass::oid FROM pg_database WHERE datname = current_database()",
        literal(quote_table(table))));
  }

  // One pass over the table, which leaves no dead rows as an UPDATE would. USING takes no subquery, but it
  // does take a function.
  void retype_column(const std::string& table, const Column& column, Storage /*from*/,
                     const Table& values) override {
    const std::string lookup = fmt::format("SELECT {} FROM {} WHERE _unid = $1",
                                           quote(values.columns.back().name), quote_table(values.name));
    execute(
        fmt::format("CREATE FUNCTION pg_temp.widened(text) RETURNS {2} LANGUAGE sql STABLE AS {3};"
                    "ALTER TABLE {0} ALTER COLUMN {1} TYPE {2} USING CASE WHEN {1} IS NOT NULL THEN "
                    "pg_temp.widened(_unid) END;"
                    "DROP FUNCTION pg_temp.widened",
                    quote_table(table), quote(column.name), column_type(column), literal(lookup)));
  }

  // A B-tree refuses a row whose value has more than 2,700 bytes.
  bool create_index(const std::string& table, const std::string& index, const Column& column) override {
    const bool is_long =
        column.storage == Storage::kText && (column.size == 0 || column.size > kLongestOrderedText);
    if (!is_long && column.storage != Storage::kJson) return Database::create_index(table, index, column);
    execute(fmt::format("CREATE INDEX {} ON {} USING {} ({})", quote(index), quote_table(table),
                        is_long ? "hash" : "gin", quote(column.name)));
    return true;
  }

  std::string_view type_name(Storage storage) const override { return sql_type(storage).name; }

  std::string quote_table(std::string_view name) const override { return quote(schema_) + '.' + quote(name); }

  // The E form reads the same whatever standard_conforming_strings is.
  std::string literal(std::string_view text) const override {
    std::string escaped;
    for (const char c : text) escaped.append(c == '\\' ? 2 : 1, c);
    return 'E' + Database::literal(escaped);
  }

 private:
  bool has_schema() { return any_row("SELECT FROM pg_namespace WHERE nspname = " + literal(schema_)); }

  void require_right_to_create_schema() {
    if (any_row("SELECT WHERE has_database_privilege(current_database(), 'CREATE')")) return;
    throw Error(
        "the PostgreSQL user may not create schema {0}: have an administrator run CREATE SCHEMA {0} "
        "AUTHORIZATION and the user's name",
        quote(schema_));
  }

  // Only a table's owner can add a column.
  void require_rights_in_schema() {
    if (!any_row(fmt::format(
            "SELECT WHERE has_schema_privilege({0}, 'USAGE') AND has_schema_privilege({0}, 'CREATE')",
            literal(schema_)))) {
      throw Error(
          "the PostgreSQL user may not create tables in schema {}: have an administrator grant it USAGE and "
          "CREATE there",
          quote(schema_));
    }
    const std::string owner =
        query_text(fmt::format("SELECT tableowner::text FROM pg_tables WHERE schemaname = {} AND tablename = "
                               "'_notestream_source' AND "
                               "NOT pg_has_role(tableowner, 'USAGE')",
                               literal(schema_)));
    if (!owner.empty()) {
      throw Error("the tables belong to {}: log in as that user, or as a member of that role", quote(owner));
    }
  }

  // Settings end with the transaction, so a pooler in between does no harm. The lock timeout also keeps an
  // ALTER TABLE that waits for a long report from blocking every other reader behind it. The idle timeout
  // takes the locks from a sink that has stalled.
  std::string begin_with(std::string_view lock) const {
    return fmt::format(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s'; SET LOCAL jit = off;"
        "SET LOCAL idle_in_transaction_session_timeout = '20s';"
        "SELECT {}(hashtext('notestream'), hashtext({}))",
        lock, literal(schema_));
  }

  bool any_row(const std::string& sql) {
    bool found = false;
    query(sql, {}, [&found](Row) { found = true; });
    return found;
  }

  void upsert_inline(const Table& table, const Rows& rows) {
    CopyBuffer buffer;
    Parameters parameters;
    std::vector<std::size_t> starts;
    std::string values = "VALUES ";
    for (std::size_t index = 0; index < rows.count; ++index) {
      values += index == 0 ? "(" : ",(";
      for (const Value& value : rows.at(index)) {
        if (value.null()) {
          values += "NULL,";
          continue;
        }
        starts.push_back(buffer.bytes().size() + CopyBuffer::kSizeBytes);
        buffer.add_value(value);
        parameters.types.push_back(sql_type(value.storage).oid);
        parameters.sizes.push_back(static_cast<int>(buffer.bytes().size() - starts.back()));
        fmt::format_to(std::back_inserter(values), "${},", starts.size());
      }
      values.back() = ')';
    }
    for (const std::size_t start : starts) parameters.values.push_back(buffer.bytes().data() + start);
    connection_->execute(insert_on_conflict(table, values), parameters);
  }

  // The fastest way in, which fails if any key is there already. A replay would fail every time, so each
  // failure doubles the number of calls that do not even try.
  bool try_copy_into(const Table& table, const Rows& rows) {
    if (copies_to_skip_ > 0) {
      --copies_to_skip_;
      return false;
    }
    execute("SAVEPOINT new_rows");
    const bool stored = copy(quote_table(table.name), table, rows);
    execute(stored ? "RELEASE new_rows" : "ROLLBACK TO new_rows; RELEASE new_rows");
    copy_pause_ = stored ? 0 : std::clamp(2 * copy_pause_, 1U, kLongestCopyPause);
    copies_to_skip_ = copy_pause_;
    return stored;
  }

  void upsert_staged(const Table& table, const Rows& rows) {
    const std::string stage = "pg_temp._notestream_stage";
    execute(fmt::format("CREATE TEMPORARY TABLE {} ({})", stage, column_definitions(table.columns)));
    if (!copy(stage, table, rows)) throw Error("cannot stage the rows of table {}", table.name);
    execute(fmt::format("{}; DROP TABLE {}", insert_on_conflict(table, "SELECT * FROM " + stage), stage));
  }

  bool copy(const std::string& into, const Table& table, const Rows& rows) {
    execute(fmt::format("COPY {} ({}) FROM STDIN (FORMAT binary)", into, column_list(table.columns)));
    CopyBuffer buffer;
    buffer.add_header();
    for (std::size_t index = 0; index < rows.count; ++index) {
      const Row row = rows.at(index);
      buffer.add_row(row);
      const bool has_bytes = row.back().storage == Storage::kBytes;
      if (buffer.bytes().size() < kSendBytes && !has_bytes) continue;
      connection_->copy(buffer.bytes());
      if (has_bytes) connection_->copy(row.back().text);
      buffer.clear();
    }
    buffer.add_trailer();
    connection_->copy(buffer.bytes());
    return connection_->end_copy();
  }

  std::unique_ptr<Connection> connection_;
  std::string schema_;
  unsigned copy_pause_ = 0;
  unsigned copies_to_skip_ = 0;
};

}  // namespace

std::string describe(const std::string& address) { return public_url(kScheme + address); }

std::unique_ptr<Database> open(const std::string& address, const std::string& source, Access access) {
  return std::make_unique<Postgresql>(address, source, access);
}

}  // namespace notestream::sinks::postgresql
