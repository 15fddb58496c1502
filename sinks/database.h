#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/contention.h"
#include "sinks/value.h"

namespace notestream::sinks {

struct Limits {
  std::size_t name_bytes = 0;
  // So many items fit in one row whatever their types and values, each with its ITEM__date. An ITEM__mime
  // counts as one more.
  std::size_t items_per_table = 0;
  // Of an attachment or an ITEM__mime, with room for the rest of its row.
  std::size_t value_bytes = 998'000'000;
  // The instants and dates that a column of that type holds.
  Instant earliest = Instant::min();
  Instant latest = Instant::max();
  // A column of numbers holds neither NaN nor an infinity.
  bool finite_numbers_only = false;
  // Nor one between 0 and 2.2e-308.
  bool no_subnormal_numbers = false;
  std::string_view reserved_table_prefix;
  std::vector<std::string> reserved_columns;
};

struct Column {
  std::string name;
  Storage storage = Storage::kText;
  bool in_key = false;  // As a kKey column is anyway.
  int size = 0;         // Of kText in characters, with 0 for any length; of kDecimal in digits.
  int scale = 0;        // Of kDecimal.
};

// Its leading key columns are the primary key.
struct Table {
  std::string name;
  std::vector<Column> columns;
};

using Row = std::span<const Value>;

// Rows with distinct keys, made on demand. A row is valid until the next is asked for.
struct Rows {
  std::size_t count = 0;
  std::function<Row(std::size_t index)> at;
  // A hint for speed, which may be wrong: the table has none of these keys yet.
  bool likely_new = false;
};

inline constexpr std::string_view kVersionColumn = "_version";

enum class Access : std::uint8_t {
  kWrite,
  kLook,     // Connecting creates and changes nothing. A file that does not exist reads as an empty one.
  kOffline,  // Connects to nothing, and every query gives no rows. Only for record_in().
};

// What `decode` makes of a cell. If it refuses and the reader is `tolerant`, the cell is `shown`, as kBytes.
template <typename Decode>
Value decode_cell(bool tolerant, std::string_view shown, const Decode& decode) {
  try {
    return decode();
  } catch (const TransientError&) {
    throw;
  } catch (const Error&) {
    if (!tolerant) throw;
    return {.storage = Storage::kBytes, .text = shown};
  }
}
inline constexpr std::string_view kUnreadableCell = "(unreadable)";

// A connection to the tables of one source, in one dialect. It spells SQL and moves rows, and decides
// nothing. For one thread at a time. An outage throws TransientError, and a deadlock or a lock that stays
// taken Contention. Closing the connection rolls back an open transaction.
class Database {
 public:
  virtual ~Database() = default;

  virtual const Limits& limits() const = 0;
  // The product's name and its version.
  virtual std::string version() = 0;
  // Throws Error, which says what to grant, unless this user may create and change the source's tables.
  // Changes nothing.
  virtual void require_rights() = 0;

  // Starts a transaction that excludes every other sink of this source.
  virtual void begin() = 0;
  // Starts one that excludes only begin() and those with any of these partitions, which are in order. It must
  // change no table's shape.
  virtual void begin_shared(std::span<const std::int32_t> /*partitions*/) { begin(); }
  virtual void commit() { execute("COMMIT"); }

  // From now on execute() appends to `script` and runs nothing. Whatever changes a table's shape or the
  // catalogue must therefore go through execute(), as plain SQL that an administrator could run.
  void record_in(std::vector<std::string>& script) { script_ = &script; }
  bool recording() const { return script_ != nullptr; }

  // From now on a cell that is not of the type asked for fails no query: see decode_cell().
  void tolerate_foreign_cells() { tolerant_ = true; }

  void execute(const std::string& sql);
  // Streams the result, whose columns have these types. `visit` must not use the database.
  void query(const std::string& sql, const std::vector<Storage>& types,
             const std::function<void(Row)>& visit);
  // Inserts each row, or replaces the one with its key unless that has a higher _version.
  virtual void upsert(const Table& table, const Rows& rows) = 0;
  // For keys that the table does not have. Only the last column may be kBytes, which is sent without a copy.
  virtual void insert(const Table& table, const Rows& rows) = 0;

  // Creates the source's schema, in a dialect that has schemas, unless it exists.
  virtual void create_schema() {}
  // Whether a table or anything else has the name.
  virtual bool name_taken(const std::string& name) = 0;
  // In lower case, where the dialect ignores case.
  virtual std::vector<std::string> column_names(const std::string& table) = 0;
  // As type_name() spells it. Empty for a column that is generated, has a default or refuses NULL.
  virtual std::string plain_column_type(const std::string& table, const std::string& column) = 0;
  // The same through every URL of the table, and another for a copy of it.
  virtual std::string storage_id(const std::string& table) = 0;
  // Gives the column another type, and then the values that fill_column() would.
  virtual void retype_column(const std::string& table, const Column& column, Storage from,
                             const Table& values) = 0;
  // Sets the column to the last column of `values`, in the rows whose _unid that table has.
  virtual void fill_column(const std::string& table, const std::string& column, const Table& values);

  virtual void create_table(const Table& table);
  // Keeps the views that use it. Its columns stay the same.
  virtual void replace_view(const std::string& view, const std::string& select);
  virtual void add_column(const std::string& table, const Column& column);
  virtual void drop_column(const std::string& table, const std::string& column);

  virtual void rename_table(const std::string& table, const std::string& to);
  virtual void rename_column(const std::string& table, const std::string& column, const std::string& to);
  // Where the dialect cannot index a column of that type, it indexes a prefix or a hash, or returns false.
  virtual bool create_index(const std::string& table, const std::string& index, const Column& column);
  virtual void drop_index(const std::string& table, const std::string& index);

  virtual std::string_view type_name(Storage storage) const = 0;
  // With the column's size and scale.
  virtual std::string column_type(const Column& column) const;
  // One of execute()'s texts as the dialect's command-line client takes it.
  virtual std::string in_script(const std::string& sql) const { return sql + ";"; }
  virtual std::string quote(std::string_view name) const;
  virtual std::string quote_table(std::string_view name) const { return quote(name); }
  virtual std::string literal(std::string_view text) const;
  // `select`, which ends in ORDER BY, cut to its first rows.
  virtual std::string first_rows(const std::string& select, std::size_t count) const;

  // "a","b"
  std::string column_list(std::span<const Column> columns) const;

 protected:
  explicit Database(Access access) : offline_(access == Access::kOffline) {}

  // execute() and query(). Neither is called offline.
  virtual void run(const std::string& sql) = 0;
  virtual void fetch(const std::string& sql, const std::vector<Storage>& types,
                     const std::function<void(Row)>& visit) = 0;
  bool offline() const { return offline_; }
  bool tolerant() const { return tolerant_; }

  // The first cell of the last row, or empty.
  std::string query_text(const std::string& sql);
  // "a" text,"b" bigint
  std::string column_definitions(std::span<const Column> columns) const;
  // upsert() as one statement, for dialects with ON CONFLICT. `source` is a VALUES list or a SELECT.
  std::string insert_on_conflict(const Table& table, std::string_view source) const;

 private:
  bool offline_;
  bool tolerant_ = false;
  std::vector<std::string>* script_ = nullptr;
};

// Whether the URL is only a scheme, such as "postgresql://".
bool is_bare_scheme(const std::string& url);

// Connects to the tables of `source`. Throws UsageError for a wrong URL.
std::unique_ptr<Database> open_database(const std::string& url, const std::string& source,
                                        Access access = Access::kWrite);

}  // namespace notestream::sinks
