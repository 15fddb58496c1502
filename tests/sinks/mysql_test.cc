// What is particular to MySQL: changes of shape that commit by themselves, packets, row sizes and logins.

#include <cmath>
#include <cstdlib>

#include "sinks/database.h"
#include "tests/sinks/fixture.h"
#include "tests/support/environment.h"

#define MYSQL_TEST_CASE(name, body)                        \
  void body(Fixture& sql);                                 \
  TEST_CASE(name) { Fixture::run(Dialect::kMysql, body); } \
  void body(Fixture& sql)

namespace notestream::testing {
namespace {

using Catch::Contains;
using sinks::Sink;

// A login of its own, with the password "s@cret".
struct User {
  explicit User(const Fixture& fixture, const std::string& options = "") : sql(fixture) {
    sql->rows(fmt::format("CREATE USER {} IDENTIFIED BY 's@cret' {}", name, options));
  }
  User(const User&) = delete;
  User& operator=(const User&) = delete;
  ~User() { CHECK_NOTHROW(sql->rows("DROP USER " + name)); }

  void grant(const std::string& rights) const {
    sql->rows(fmt::format(R"(GRANT {} ON "{}".* TO {})", rights, sql->source(), name));
  }
  sinks::SinkOptions options(const std::string& password = ":s%40cret") const {
    return {.source = sql->source(),
            .url = "mariadb://" + name + password + sql->url().substr(sql->url().find('@'))};
  }

  const Fixture& sql;
  std::string name = unique_name("u");
};

// The server refuses every statement after a number of them, so the sink can no more clean up than in a
// crash.
MYSQL_TEST_CASE("MySQL heals after a crash while it creates, adds or widens", heals) {
  const Events first{saved(1, 1, "A",
                           {number("N", 0.1), times("L", {"2020-01-02"}), time("D", "2020-01-02"),
                            time("M", "2020-01-03"), text("T", "x")}),
                     saved(2, 2, "A", {time("M", kCreatedAt)})};
  const Events second{
      saved(3, 3, "B", {text("T", "b")}),
      saved(4, 4, "A",
            {text("N", "n"), time("D", kCreatedAt), text("M", "m"), texts("T", {"t"}), text("New", "y")})};
  const bool from_nothing = GENERATE(false, true);
  const Events before = from_nothing ? Events{} : first;
  const Events interrupted = from_nothing ? first : second;
  sql.apply(before);
  const auto old_tables = sql.dump();
  sql.apply(interrupted);
  const auto new_tables = sql.dump();

  int crashes = 0;
  for (int statements = 8;; statements += 3, ++crashes) {
    CAPTURE(from_nothing, statements);
    const Fixture other = sql.another();
    if (!from_nothing) other.apply(before);
    const User user(other, fmt::format("WITH MAX_QUERIES_PER_HOUR {}", statements));
    user.grant("ALL");
    try {
      Sink sink(user.options());
      drain(sink, interrupted);
      break;
    } catch (const TransientError& error) {
      REQUIRE_THAT(error.what(), Contains("max_queries_per_hour") || Contains("max_questions"));
    }
    Sink next(other.options());
    if (next_offset(next.bookmark()) == std::ssize(before)) {
      REQUIRE(other.dump() == old_tables);
      drain(next, interrupted);
    }
    REQUIRE(other.dump() == new_tables);
    REQUIRE(other->column(R"(SHOW TABLES LIKE '\_notestream\_undo\_%')").empty());
  }
  CHECK(crashes > 12);
}

MYSQL_TEST_CASE("MySQL keeps views and indexes through a widening", keeps_views) {
  sql.apply({saved(1, 1, "F", {number("N", 1e21)})});
  sql->rows("CREATE VIEW report AS SELECT n FROM f");
  sql->rows("CREATE INDEX mine ON f (n)");
  CHECK(sql.apply({saved(2, 2, "F", {number("N", -INFINITY)})}).tally["numbers_stored_as_text"] == 1);
  CHECK(sql->column("SELECT n FROM report ORDER BY n") == Cells{"-inf", "1e+21"});
  CHECK(sql->rows("SHOW INDEX FROM f WHERE key_name = 'mine'").size() == 1);
}

MYSQL_TEST_CASE("MySQL takes a row of several packets, and marks a value above one", packets) {
  const std::size_t limit = sinks::open_database(sql->url(), sql->source())->limits().value_bytes;
  const std::string fits(limit - 4, '\'');
  const auto applied = sql.apply({with_file(
      "a", std::string(limit, '\\'),
      with_file(
          "b", std::string(limit + 1, 'x'),
          saved(1, 1, "F", {text("A", fits), text("B", fits), text("C", std::string(limit / 2, '"'))})))});
  CHECK(applied.tally.counts() == Tally::Counts{{"attachments_too_large", 1}, {"texts_too_large", 1}});
  CHECK(sql.select("item, reason", "_unavailable_items") == Table{{"C", "too_large"}});
  CHECK(sql->column("SELECT length(content) FROM _attachments ORDER BY name") ==
        Cells{std::to_string(limit), kNull});
  sql.apply({saved(2, 2, "F", {texts("A", {"x"})})});
  CHECK((sql.values("F", "A")[0] == "[\"" + fits + "\"]"));
  CHECK((sql.values("F", "B")[0] == fits));
}

MYSQL_TEST_CASE("A full MySQL table holds the longest values that stay in the row", row_size) {
  const std::size_t length = GENERATE(40, 41, 800);
  std::vector<Item> items;
  items.reserve(180);
  for (int i = 0; i < 180; ++i) items.push_back(text(fmt::format("T{:063}", i), std::string(length, 'x')));
  items[0].set_name("\U00020BB7 a");
  sql.apply({saved(1, 1, "F", items)});
  CHECK(sql->tables() == Names{"f"});
  CHECK(sql.values("F", items.back().name()) == Cells{std::string(length, 'x')});
}

MYSQL_TEST_CASE("MySQL's certificate is verified unless the URL says otherwise", certificates) {
  const std::string server = sql->url().substr(0, sql->url().find('?'));
  const auto cipher = [&](const std::string& options) {
    std::string name;
    sinks::open_database(server + options, sql->source())
        ->query("SHOW STATUS LIKE 'Ssl_cipher'", {sinks::Storage::kText, sinks::Storage::kText},
                [&name](sinks::Row row) { name = row[1].text; });
    return name;
  };
  CHECK_THROWS_WITH(cipher(""), Contains("certificate") && Contains("sslrootcert=FILE"));
  CHECK(!cipher(sql->url().substr(server.size())).empty());
  CHECK(!cipher("?sslmode=require").empty());
  CHECK(cipher("?sslmode=disable").empty());
  CHECK(cipher("?socket=" + sql->cell("SELECT @@socket").value_or("")).empty());
  std::string other_name = sql->url();
  other_name.replace(other_name.find("127.0.0.1"), 9, "localhost");
  CHECK_THROWS_WITH(sinks::open_database(other_name, "crm"), Contains("sslrootcert=FILE"));
}

MYSQL_TEST_CASE("A MySQL login's faults name their cure, and never its password", logins) {
  const User user(sql);
  const auto require_rights = [&] {
    sinks::open_database(user.options().url, sql->source(), sinks::Access::kLook)->require_rights();
  };
  CHECK_THROWS_WITH(Sink(user.options(":wrong-word")), Contains("Access denied") && !Contains("wrong-word"));
  CHECK_THROWS_WITH(Sink(user.options()), Contains("GRANT ALL ON") && !Contains("cret"));
  user.grant("SELECT, INSERT, UPDATE, DELETE");
  CHECK_THROWS_WITH(require_rights(), Contains("GRANT ALL ON"));
  user.grant("ALL");
  CHECK_NOTHROW(require_rights());
  CHECK(sql->rows("SHOW DATABASES LIKE '" + sql->source() + "'").empty());
  setenv("MYSQL_PWD", "s@cret", 1);
  CHECK_NOTHROW(Sink(user.options("")));
  unsetenv("MYSQL_PWD");

  Sink sink(user.options());
  sql->rows("KILL USER " + user.name);
  CHECK_THROWS_AS(drain(sink, {saved(1, 1, "F")}), TransientError);
  const ClosedPort port;
  CHECK_THROWS_AS(Sink({.source = "crm", .url = "mysql://etl@" + port.address()}), TransientError);
}

TEST_CASE("No message about a MySQL URL shows its password") {
  CHECK(sinks::describe_target("MariaDB://etl:secret@db:3307/dw?sslmode=require") ==
        "mysql://etl@db:3307/dw");
  for (const std::string url :
       {"mysql://etl:a@secret@db/dw", "mysql://etl:12/secret@db", "mysql://etl:secret/dw",
        "mysql://etl:12?secret@db", "mysql://etl:12#secret@db", "mysql://db?sslmode=secret"}) {
    CAPTURE(url);
    CHECK_THROWS_WITH(sinks::check_target_url(url), Contains("not a valid MySQL URL") && !Contains("secret"));
  }
}

}  // namespace
}  // namespace notestream::testing
