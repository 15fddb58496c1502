// Deletions, versions, transactions and connections.

#include <algorithm>
#include <filesystem>
#include <random>

#include "tests/sinks/fixture.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using sinks::OnDelete;
using sinks::Sink;

// Enough for several batches, and for the bulk paths of each dialect.
Events many(int count, std::uint64_t version, const std::string& value) {
  Events events;
  for (int i = 0; i < count; ++i) {
    events.push_back(saved(i, version, "F", {text("T", value), text("Pad", std::string(1000, 'x'))}));
  }
  return events;
}

// The message, if opening throws a plain Error.
std::string final_error(const sinks::SinkOptions& options) {
  try {
    const Sink sink(options);
  } catch (const TransientError&) {
    return "transient";
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

// Documents that are saved with values of any type, change form, are deleted and come back.
Events random_history(std::mt19937& random, const Names& forms = {"A", "a", "B"}) {
  const std::vector<Item> pool{number("", 0.1),
                               number("", -1e21),
                               numbers("", {1, 1e-7}),
                               text("", "a\"b"),
                               text("", ""),
                               texts("", {"c"}),
                               rich_text("", "d", "<p>d"),
                               rich_text("", "", "<img>"),
                               encrypted(""),
                               time("", "2001-02-03"),
                               time("", kCreatedAt),
                               time("", "04:05:06.07"),
                               times("", {"1999-12-31", kCreatedAt})};
  std::map<int, Names> places;
  Events events;
  for (std::uint64_t version = 1; version <= 16; ++version) {
    const auto document = static_cast<int>(random() % 4);
    Names& been = places[document];
    const bool deletion = !been.empty() && random() % 3 == 0;
    if (!deletion) been.push_back(forms[random() % forms.size()]);
    Event event = deletion ? deleted(document, version, been.back()) : saved(document, version, been.back());
    event.mutable_document()->mutable_modified()->set_seconds(static_cast<std::int64_t>(version));
    for (const std::string& form : been) event = moved_from(form, event);
    for (const char* name : {"W", "X", "Y", "Z"}) {
      if (deletion || random() % 2 == 0) continue;
      (*event.mutable_document()->add_items() = pool[random() % pool.size()]).set_name(name);
    }
    for (const char* name : {"a.txt", "b.txt"}) {
      if (!deletion && random() % 3 == 0) event = with_file(name, std::to_string(version), event);
    }
    events.push_back(event);
  }
  return events;
}

// UNID, name and content of the attachments that a history leaves.
Table files_after(const Events& history, OnDelete on_delete) {
  std::map<std::string, Document> last;
  for (const Event& event : history) {
    if (on_delete != OnDelete::kKeep || event.operation() != v1::DELETE)
      last[event.document().unid()] = event.document();
  }
  Table files;
  for (const auto& [id, document] : last) {
    for (const Attachment& file : document.attachments()) files.push_back({id, file.name(), file.content()});
  }
  return files;
}

SQL_TEST_CASE("S01 a deletion nulls out its row and no other") {
  Event response = saved(2, 2, "F", {text("T", "b"), number("N", 2)});
  response.mutable_document()->set_parent_unid(unid(1));
  sql.apply({saved(1, 1, "F", {text("T", "a")}), response});
  const auto applied = sql.apply({deleted(2, 3, "F"), deleted(3, 4, "F")});
  CHECK(applied.deletions == 2);
  CHECK(sql.select("_unid, _created, _modified, _deleted_at, _version, _parent_unid, t, n", "f") ==
        Table{{unid(1), kCreatedAt, kModifiedAt, kNull, "1", kNull, "a", kNull},
              {unid(2), kCreatedAt, kModifiedAt, kDeletedAt, "3", kNull, kNull, kNull},
              {unid(3), kCreatedAt, kModifiedAt, kDeletedAt, "4", kNull, kNull, kNull}});
}

SQL_TEST_CASE("S04 a document that comes back outlives a replay of its deletion") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kDelete, OnDelete::kKeep);
  for (const Event& event : {saved(1, 1, "F", {text("T", "old")}), deleted(1, 2, "F"),
                             saved(1, 3, "F", {text("T", "back")}), deleted(1, 2, "F")}) {
    sql.apply({event});
  }
  CHECK(sql.select("t, _deleted_at", "f") == Table{{"back", kNull}});
}

SQL_TEST_CASE("Each way of deleting holds for former places, and against older events") {
  const auto [mode, left] =
      GENERATE(table<OnDelete, Table>({{OnDelete::kNull, {{kNull, kDeletedAt}, {kNull, kModifiedAt}}},
                                       {OnDelete::kKeep, {{"a", kDeletedAt}, {"b", kModifiedAt}}},
                                       {OnDelete::kDelete, {}}}));
  sql.on_delete = mode;
  const Events first{saved(1, 1, "Draft", {text("T", "a")}), saved(2, 2, "Draft", {text("T", "b")})};
  sql.apply(first);
  sql.apply({moved_from("Draft", saved(2, 3, "Final", {text("T", "c")})), deleted(1, 4, "Draft")});
  CHECK(sql.select("t, _deleted_at", "draft") == left);
  sql.apply(first);
  CHECK(sql.select("t, _deleted_at", "draft") == left);
  CHECK(sql.select("t, _deleted_at", "final") == Table{{"c", kNull}});

  Sink sink(sql.options());
  CHECK(sink.highest_version() == 4);
  Names live;
  sink.for_each_live_row(
      [&live](const Unid& id, const Place& place) { live.push_back(id.text() + place.form()); });
  CHECK(live == Names{unid(2) + "Final"});
}

SQL_TEST_CASE("S21 the newest of several versions in one batch is stored") {
  sql.apply({saved(1, 1, "F", {number("T", 1), text("Gone", "x")}), saved(1, 3, "F", {number("T", 3)}),
             saved(1, 2, "F", {texts("T", {"2"})})});
  CHECK(sql.select("t, gone, _version", "f") == Table{{R"(["3"])", kNull, "3"}});
}

SQL_TEST_CASE("A bulk replay repairs rows and never ages them") {
  sql.apply(many(3000, 2, "new"));
  sql->rows("UPDATE f SET t = 'edited'");
  sql.apply(many(3000, 2, "new"));
  sql.apply(many(4000, 1, "old"));
  CHECK(sql->rows("SELECT t, count(*) FROM f GROUP BY t ORDER BY t") ==
        Table{{"new", "3000"}, {"old", "1000"}});
}

std::map<std::string, Table> dump_after_shuffle(const Fixture& sql, Events events, std::mt19937& random) {
  for (int i = 0; i < 5; ++i) events.push_back(events[random() % events.size()]);
  std::ranges::shuffle(events, random);
  Sink sink(sql.options());
  for (auto first = events.begin(); first != events.end();) {
    const auto last = std::ranges::next(first, 1 + static_cast<int>(random() % 3), events.end());
    drain(sink, Events(first, last));
    first = last;
  }
  return sql.dump();
}

SQL_TEST_CASE("Order, batching and repeats give the same tables") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kDelete, OnDelete::kKeep);
  const unsigned seed = GENERATE(range(0U, 5U)) + (10 * static_cast<unsigned>(sql.on_delete));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const Events events = random_history(random);
  sql.apply(events);
  CHECK(sql->rows("SELECT _unid, name, content FROM _attachments ORDER BY 1, 2") ==
        files_after(events, sql.on_delete));
  CHECK(sql->cell("SELECT count(*) - count(DISTINCT _unid) FROM _documents") == "0");

  CHECK(dump_after_shuffle(sql.another(), events, random) == sql.dump());
}

SQL_TEST_CASE("Order, batching and repeats give the same tables under a mapping") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kDelete, OnDelete::kKeep);
  const unsigned seed = GENERATE(range(0U, 4U)) + (10 * static_cast<unsigned>(sql.on_delete));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto type = &sinks::PinnedType::parse;
  sinks::Mapping mapping{
      .forms = {{.table = "ab",
                 .items = {{.item = "W", .type = type("decimal(4,1)")}, {.item = "X", .column = "shared"}}},
                {.table = "ab", .items = {{.item = "Y", .column = "shared"}, {.item = "Z", .keep = false}}},
                {.items = {{.item = "W", .type = type("text(3)")},
                           {.item = "X", .type = type("date"), .index = true}}},
                {.keep = false}}};
  const Names forms{"A", "B", "C", "D"};
  for (std::size_t i = 0; i < forms.size(); ++i) mapping.forms[i].place.set_form(forms[i]);
  const Fixture shuffled = sql.another();
  for (sinks::SinkOptions options : {sql.options(), shuffled.options()}) {
    options.mapping = std::make_shared<sinks::Mapping>(mapping);
    const Sink recording(options);
  }
  const Events events = random_history(random, forms);
  sql.apply(events);
  CHECK(sql->cell("SELECT count(*) - count(DISTINCT _unid) FROM _documents") == "0");
  CHECK(dump_after_shuffle(shuffled, events, random) == sql.dump());
}

SQL_TEST_CASE("Rows, columns and offsets are committed together or not at all") {
  sql.apply({saved(1, 1, "A", {text("T", "x")}), saved(2, 2, "B", {text("T", "x")})});
  sql->rows("CREATE UNIQUE INDEX only_once ON b (t)");
  const auto before = sql.dump();
  CHECK_THROWS_AS(sql.apply({saved(3, 3, "A", {text("New", "y")}), saved(4, 4, "B", {text("T", "x")})}),
                  Error);
  CHECK(sql.dump() == before);
  CHECK(next_offset(Sink(sql.options()).bookmark()) == 2);
}

SQL_TEST_CASE("An event of a newer format is no dead letter, and only whole batches before it count") {
  Sink sink(sql.options());
  Events events = many(2001, 1, "a");
  events.back().set_format(kEventFormat + 1);
  events.back().set_source("crm");
  MemoryReader reader({}, events);
  Task task;
  sinks::Applied applied;
  stream::EventReader decoded(reader);
  CHECK_THROWS_WITH(sink.drain(decoded, task, applied), Contains("upgrade"));
  CHECK(applied.events > 0);
  CHECK(sql->cell("SELECT count(*) FROM f") == std::to_string(applied.events));
  CHECK(sql->cell("SELECT next_offset FROM _notestream_offsets") == std::to_string(applied.events));
  CHECK(sql->cell("SELECT count(*) FROM _notestream_dead_letters") == "0");
}

SQL_TEST_CASE("Heartbeats move the offsets, are no applied events, and never go back") {
  const auto heartbeat = [](std::int64_t seconds) {
    Event event;
    event.set_format(kEventFormat);
    event.set_operation(v1::HEARTBEAT);
    event.mutable_heartbeat()->mutable_read_at()->set_seconds(seconds);
    event.mutable_heartbeat()->mutable_since()->set_seconds(seconds - 100'000'000);
    return event;
  };
  CHECK(sql.apply({heartbeat(1'700'000'000), heartbeat(1'650'000'000)}).events == 0);
  sql.apply({heartbeat(1'690'000'000)});
  CHECK(sql->rows("SELECT read_at, since FROM _notestream_heartbeat") == Table{{kModifiedAt, kCreatedAt}});
  CHECK(sql->cell("SELECT next_offset FROM _notestream_offsets") == "3");
}

SQL_TEST_CASE("S27 an empty column is adopted if it can hold the item") {
  sql.apply({saved(1, 1, "F")});
  for (const std::string column :
       {"a double precision", sql.dialect == Dialect::kMysql ? "b longtext" : "b text", "c integer"})
    sql->rows("ALTER TABLE f ADD " + column);
  sql.apply({saved(1, 2, "F", {number("A", 1.5), number("B", 2.5), number("C", 3.5)})});
  CHECK(sql.select("a, b, c", "f") == Table{{"1.5", "2.5", kNull}});
  CHECK(sql.values("F", "C") == Cells{"3.5"});
}

SQL_TEST_CASE("A sink that another has overtaken writes nothing") {
  Sink stalled(sql.options());
  sql.apply({saved(1, 1, "F"), saved(2, 2, "F")});
  CHECK_THROWS_AS(drain(stalled, {saved(3, 1, "F")}), TransientError);
  CHECK(sql->cell("SELECT count(*) FROM f") == "2");
  CHECK(next_offset(Sink(sql.options()).bookmark()) == 2);
}

SQL_TEST_CASE("A sink learns the columns that another has made") {
  Sink sink(sql.options());
  drain(sink, {saved(1, 1, "F", {number("N", 1)})});
  const stream::Bookmark bookmark = sink.bookmark();
  sql.apply({saved(2, 2, "F", {text("N", "two"), text("T", "b")})});
  Sink(sql.options()).restart_at(bookmark, "");
  drain(sink, {saved(3, 3, "F", {number("N", 3), text("T", "c")})});
  CHECK(sql.select("n, t", "f") == Table{{"1", kNull}, {"two", "b"}, {"3", "c"}});
}

SQL_TEST_CASE("Events of another database are refused until a restart") {
  const auto of_replica = [](const char* id) {
    Event event = saved(1, 1, "F", {text("Replica", id)});
    event.set_replica_id(id);
    return event;
  };
  for (const char* id : {"", "C100000000000001", ""}) sql.apply({of_replica(id)});
  CHECK_THROWS_WITH(sql.apply({of_replica("C100000000000002")}),
                    Contains("C100000000000001") && Contains("resync"));
  const stream::Bookmark elsewhere{.log_id = "new",
                                   .partitions = {{stream::Partition(3), {.offset = stream::Offset(7)}}}};
  Sink(sql.options()).restart_at(elsewhere, "C100000000000002");
  const Sink sink(sql.options());
  CHECK(sink.replica_id() == "C100000000000002");
  CHECK(sink.bookmark() == elsewhere);
}

SQL_TEST_CASE("Tables of a newer format or of another source are refused") {
  sql.apply({});
  sql->rows("UPDATE _notestream_source SET source = 'other'");
  CHECK_THAT(final_error(sql.options()), Contains("'other'"));
  sql->rows("UPDATE _notestream_source SET format = 2");
  CHECK_THAT(final_error(sql.options()), Contains("format 2") && Contains("upgrade"));
}

TEST_CASE("An SQLite file is private, and another file is not taken for one") {
  namespace fs = std::filesystem;
  const TempFolder folder;
  Sink sink({.source = "crm", .url = "sqlite:" + (folder / "crm.db").string()});
  drain(sink, {saved(1, 1, "F")});
  for (const char* name : {"crm.db", "crm.db-wal"}) {
    CHECK(fs::status(folder / name).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  }
  const std::string notes(2000, 'x');
  write_file(folder / "notes.txt", notes);
  CHECK_THAT(final_error({.source = "crm", .url = "sqlite:" + (folder / "notes.txt").string()}),
             Contains("not a database"));
  CHECK(read_file(folder / "notes.txt") == notes);
}

TEST_CASE("A PostgreSQL outage is transient, and a wrong database or user is not") {
  Fixture::run(Dialect::kPostgresql, [](Fixture& sql) {
    const auto with = [&sql](const std::string& option) {
      return sinks::SinkOptions{.source = sql->source(), .url = sql->url() + "?password=secret&" + option};
    };
    CHECK_THAT(final_error(with("dbname=absent")),
               Contains("\"absent\" does not exist") && !Contains("secret"));
    CHECK_THAT(final_error(with("user=absent")), Contains("\"absent\"") && !Contains("secret"));
    const TempFolder without_server;
    CHECK(final_error(with("host=" + without_server.path().string())) == "transient");

    Sink sink(with("application_name=" + sql->source()));
    sql->rows(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = "
        "current_schema()");
    CHECK_THROWS_AS(drain(sink, {saved(1, 1, "F")}), TransientError);
  });
}

TEST_CASE("No message about a URL shows its password") {
  CHECK(sinks::describe_target("postgres://etl:secret@db:5433/dw?sslmode=require") ==
        "postgresql://etl@db:5433/dw");
  CHECK(sinks::describe_target("postgresql:///dw?password=secret&user=etl@corp") ==
        "postgresql://etl@corp@/dw");
  for (const std::string url :
       {"postgresql://etl:a@secret@db/dw", "postgresql://etl:a/secret@db/dw", "postgresql://etl:12/secret@db",
        "postgresql://etl:secret%zz@db/dw", "postgresql://etl:secret/dw", "oracle://etl:secret@db",
        "password=secret host=db", "sqlite:", "crm.db"}) {
    CAPTURE(url);
    CHECK_THROWS_AS(sinks::check_target_url(url), UsageError);
    CHECK_THROWS_WITH(sinks::check_target_url(url), !Contains("secret"));
    CHECK_THAT(sinks::describe_target(url), !Contains("secret"));
  }
}

}  // namespace
}  // namespace notestream::testing
