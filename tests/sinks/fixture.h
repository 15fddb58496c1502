#pragma once

#include <catch2/catch.hpp>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sinks/sink.h"
#include "tests/support/sql_target.h"

// A test case that runs on every dialect, with a fresh `Fixture sql`.
#define SQL_TEST_CASE(name) SQL_TEST_CASE_AS(name, INTERNAL_CATCH_UNIQUE_NAME(on_any_dialect))
#define SQL_TEST_CASE_AS(name, body)                                            \
  void body(Fixture& sql);                                                      \
  TEST_CASE(name " (SQLite)") { Fixture::run(Dialect::kSqlite, body); }         \
  TEST_CASE(name " (SQL Server)") { Fixture::run(Dialect::kSqlServer, body); }  \
  TEST_CASE(name " (PostgreSQL)") { Fixture::run(Dialect::kPostgresql, body); } \
  TEST_CASE(name " (MySQL)") { Fixture::run(Dialect::kMysql, body); }           \
  void body(Fixture& sql)

template <>
struct Catch::StringMaker<notestream::testing::Cell> {
  static std::string convert(const notestream::testing::Cell& cell) { return cell.value_or("NULL"); }
};

namespace notestream::testing {

using Events = std::vector<Event>;
using Names = std::vector<std::string>;
using Table = std::vector<Cells>;

inline constexpr std::nullopt_t kNull = std::nullopt;
inline constexpr const char* kCreatedAt = "2020-09-13T12:26:40.00Z";
inline constexpr const char* kModifiedAt = "2023-11-14T22:13:20.00Z";
inline constexpr const char* kDeletedAt = "2027-01-15T08:00:00.00Z";

Item text(const std::string& name, const std::string& value);
Item number(const std::string& name, double value);
Item time(const std::string& name, const std::string& value);
Item texts(const std::string& name, const Names& values);
Item numbers(const std::string& name, const std::vector<double>& values);
Item times(const std::string& name, const Names& values);
Item rich_text(const std::string& name, const std::string& plain, const std::string& mime);
Item encrypted(const std::string& name);

// Sorts as `document` does.
std::string unid(int document);
Event saved(int document, std::uint64_t version, const std::string& form,
            const std::vector<Item>& items = {});
Event deleted(int document, std::uint64_t version, const std::string& form);
Event moved_from(const std::string& form, Event event);
Event with_file(const std::string& name, const std::string& content, Event event);

// A log of one partition, whose first record has the offset at which `from` ends.
class MemoryReader final : public stream::Reader {
 public:
  MemoryReader(const stream::Bookmark& from, const Events& events);
  void add(std::string record) { records_.push_back(std::move(record)); }

  std::optional<stream::Record> next() override;
  void wait(std::chrono::milliseconds /*longest*/) override {}
  stream::Bookmark bookmark() const override;
  std::uint64_t pending() const override { return records_.size() - read_; }

 private:
  Names records_;
  std::int64_t first_offset_;
  std::size_t read_ = 0;
};

std::int64_t next_offset(const stream::Bookmark& bookmark);
sinks::Applied drain(sinks::Sink& sink, stream::Reader& reader);
sinks::Applied drain(sinks::Sink& sink, const Events& events);

struct Fixture {
  static void run(Dialect dialect, void (*body)(Fixture&));

  Fixture another() const {
    return {.dialect = dialect, .target = SqlTarget::create(dialect), .on_delete = on_delete};
  }
  SqlTarget* operator->() const { return target.get(); }
  sinks::SinkOptions options() const;
  // With a new sink, so that it has only the stored catalogue to go by.
  sinks::Applied apply(const Events& events) const;
  // SELECT `columns` FROM `table`, by UNID.
  Table select(const std::string& columns, const std::string& table) const;
  // One item's value in each row, by UNID, wherever _notestream_columns says that it is.
  Cells values(const std::string& form, const std::string& item) const;
  // Every table's column names and rows, and the recorded types.
  std::map<std::string, Table> dump() const;

  Dialect dialect;
  std::unique_ptr<SqlTarget> target;
  sinks::OnDelete on_delete = sinks::OnDelete::kNull;
};

}  // namespace notestream::testing
