// `apply` on the real broker: consumer groups, dead letters and other writers in the way.

#include <sqlite3.h>

#include <csignal>

#include "tests/app/workspace.h"
#include "tests/stream/broker.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
namespace kafka = stream::kafka;

Event change(std::uint64_t document, std::uint64_t version) {
  Event event;
  event.set_format(kEventFormat);
  event.set_operation(v1::UPDATE);
  event.set_version(version);
  event.mutable_document()->set_unid(fmt::format("{:032X}", document));
  event.mutable_document()->mutable_place()->set_form("F");
  Item& item = *event.mutable_document()->add_items();
  item.set_name("T");
  item.add_texts(fmt::format("v{}", version));
  return event;
}

// Deletions, and later new columns and wider ones.
Event varied_change(std::uint64_t version) {
  Event event = change(version * 7919 % 20'011, version);
  if (version % 17 == 0) {
    event.set_operation(v1::DELETE);
    event.mutable_document()->clear_items();
    event.mutable_deletion()->mutable_time()->set_seconds(1'700'000'000);
    return event;
  }
  Item& item = *event.mutable_document()->add_items();
  item.set_name(fmt::format("N{}", version / 60'000));
  item.set_type(version % 50'000 == 0 ? Item::NUMBER_LIST : Item::NUMBER);
  item.add_numbers(static_cast<double>(version));
  return event;
}

struct Rig {
  bool start(Dialect dialect, std::int32_t partitions = 6) {
    mysql = dialect == Dialect::kMysql;
    work = Workspace::create(LogKind::kKafka, dialect);
    return work && broker.start(partitions, work->sql->source());
  }

  // Versions `first` to `last`, each by default of a document of its own.
  void publish(
      std::uint64_t first, std::uint64_t last,
      const std::function<Event(std::uint64_t)>& make = [](auto n) { return change(n, n); }) const {
    stream::EventBatch batch;
    for (std::uint64_t version = first; version <= last; ++version) batch.add(make(version));
    const auto writer = broker.log->writer(broker.task);
    writer->append(batch);
    writer->flush();
  }

  void publish_raw(std::string key, std::string value) const {
    const kafka::Client producer(*broker.settings, kafka::Role::kProducer);
    const kafka::TopicHandle topic = producer.open_topic();
    REQUIRE(rd_kafka_produce(topic.get(), 0, RD_KAFKA_MSG_F_COPY, value.data(), value.size(), key.data(),
                             key.size(), nullptr) == 0);
    REQUIRE(rd_kafka_flush(producer.get(), 30'000) == RD_KAFKA_RESP_ERR_NO_ERROR);
  }

  // The sum over all partitions, as Kafka's tools read it.
  std::int64_t committed(const std::string& group) const {
    const Handle<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> request(
        rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
    auto* only = request.get();
    rd_kafka_ListConsumerGroupOffsets(broker.admin->get(), &only, 1, nullptr, broker.answers.get());
    const kafka::EventHandle event = broker.answer();
    std::size_t count = 0;
    const auto* list = rd_kafka_group_result_partitions(
        *rd_kafka_ListConsumerGroupOffsets_result_groups(event.get(), &count));
    std::int64_t sum = 0;
    for (int i = 0; i < list->cnt; ++i) sum += std::max<std::int64_t>(list->elems[i].offset, 0);
    return sum;
  }

  Cell cell(const std::string& sql) const { return work->sql->cell(sql); }
  void execute(const std::string& sql) const { work->sql->rows(sql); }
  std::int64_t stored() const {
    return std::stoll(cell("SELECT coalesce(sum(next_offset), 0) FROM _notestream_offsets").value_or(""));
  }
  bool blocks_a_sink() const {
    if (mysql) {
      return cell(
                 "SELECT variable_value FROM information_schema.global_status WHERE variable_name = "
                 "'INNODB_ROW_LOCK_CURRENT_WAITS'") != "0";
    }
    return cell(
               "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = "
               "ANY(pg_blocking_pids(pid))") != "0";
  }
  std::unique_ptr<Process> member() const { return work->start({"apply", "--follow"}); }

  std::unique_ptr<Workspace> work;
  kafka::Broker broker;
  bool mysql = false;
};

bool says(const Process& process, const std::string& words, std::size_t from = 0) {
  return eventually([&] { return process.err().find(words, from) != std::string::npos; });
}

std::string group_of(const Process& member) {
  const std::string lead = "joining consumer group ";
  REQUIRE(says(member, lead));
  const std::string err = member.err();
  const std::size_t start = err.find(lead) + lead.size();
  return err.substr(start, err.find('\n', start) - start);
}

TEST_CASE("Three sinks that are killed while 200,000 changes flow end like one undisturbed", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kPostgresql)) return;
  rig.publish(1, 20'000, varied_change);
  std::array members{rig.member(), rig.member(), rig.member()};
  for (const auto& member : members) REQUIRE(says(*member, "reading partitions"));
  std::uint64_t sent = 20'000;
  for (auto& member : members) {
    const std::int64_t before = rig.stored();
    rig.publish(sent + 1, sent + 30'000, varied_change);
    REQUIRE(eventually([&] { return rig.stored() > before; }));
    member->signal(SIGKILL);
    member = rig.member();
    rig.publish(sent + 30'001, sent + 60'000, varied_change);
    sent += 60'000;
  }
  REQUIRE(eventually([&] { return rig.stored() == 200'000; }));
  const std::string group = group_of(*members[0]);
  CHECK(eventually([&] { return rig.committed(group) == 200'000; }));

  const auto alone = SqlTarget::create(Dialect::kSqlite);
  CHECK(rig.work->run({"apply", "--to", alone->url()}).field("applied") == "200000");
  REQUIRE(rig.work->sql->columns("f") == alone->columns("f"));
  const std::string all = "SELECT _unid, _version, _deleted_at, t, n0, n1, n2, n3 FROM f ORDER BY _unid";
  const bool same = rig.work->sql->rows(all) == alone->rows(all);
  CHECK(same);
}

TEST_CASE("S30 a member that stalls within a write cannot overwrite its successor, and rejoins", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kPostgresql)) return;
  const auto of_one_document = [](std::uint64_t version) { return change(1, version); };
  rig.publish(1, 1, of_one_document);
  const auto stalled = rig.member();
  REQUIRE(says(*stalled, "reading partitions"));
  REQUIRE(eventually([&] { return rig.stored() == 1; }));
  rig.execute("BEGIN");
  rig.execute("LOCK TABLE f");
  rig.publish(2, 2, of_one_document);
  REQUIRE(eventually([&] { return rig.blocks_a_sink(); }));
  stalled->signal(SIGSTOP);
  rig.execute("COMMIT");

  const auto successor = rig.member();
  rig.publish(3, 3, of_one_document);
  REQUIRE(eventually([&] { return rig.stored() == 3; }));
  const std::size_t said = stalled->err().size();
  stalled->signal(SIGCONT);
  CHECK(says(*stalled, "reading partitions", said));
  CHECK(rig.cell("SELECT t FROM f") == "v3");
  CHECK(rig.stored() == 3);
}

TEST_CASE("Independent targets each get everything, and their groups show the lag", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kSqlite)) return;
  rig.publish(1, 10);
  REQUIRE(rig.work->run({"apply", "--to", "sqlite:a.db"}).status == 0);
  // A copy is a target of its own.
  rig.work->place(rig.work->folder / "a.db", "b.db");
  rig.publish(11, 100);
  const auto first = rig.work->start({"apply", "--follow", "--to", "sqlite:a.db"});
  const auto copy = rig.work->start({"apply", "--follow", "--to", "sqlite:b.db"});
  const std::string group = group_of(*first);
  CHECK(group != group_of(*copy));
  CHECK(group == group_of(*rig.work->start({"apply", "--follow", "--to", "sqlite:./a.db"})));
  CHECK(eventually([&] { return rig.committed(group) == 100 && rig.committed(group_of(*copy)) == 100; }));
  copy->signal(SIGTERM);
  const Finished stopped = copy->wait();
  CHECK(stopped.status == 0);
  CHECK(stopped.field("applied") == "90");

  rig.publish(101, 120);
  CHECK(rig.committed(group_of(*copy)) == 100);
  CHECK(rig.work->run({"apply", "--to", "sqlite:b.db"}).field("applied") == "20");
  CHECK(rig.committed(group_of(*copy)) == 120);
  const std::string chosen = unique_name("chosen");
  CHECK(rig.work->run({"apply", "-X", "group.id=" + chosen}).status == 0);
  CHECK(rig.committed(chosen) == 120);
}

TEST_CASE("S28 a deadlock or a busy database is tried again", "[group]") {
  const Dialect dialect = GENERATE(Dialect::kSqlite, Dialect::kPostgresql, Dialect::kMysql);
  Rig rig;
  if (!rig.start(dialect, 1)) return;
  rig.publish(1, 2);
  REQUIRE(rig.work->run({"apply"}).status == 0);
  rig.publish(3, 4, [](std::uint64_t version) { return change(version - 2, version); });
  Handle<sqlite3, sqlite3_close> other_writer;
  if (dialect == Dialect::kSqlite) {
    const std::string url = rig.work->sql->url();
    sqlite3* opened = nullptr;
    REQUIRE(sqlite3_open(url.substr(url.find(':') + 1).c_str(), &opened) == SQLITE_OK);
    other_writer.reset(opened);
    REQUIRE(sqlite3_exec(opened, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) == SQLITE_OK);
  } else {
    rig.execute("CREATE TABLE ballast (n bigint)");
    rig.execute("BEGIN");
    // MySQL's victim is whoever has written less.
    rig.execute("INSERT INTO ballast SELECT 1 FROM f a, f b, f c, f d, f e");
    rig.execute(fmt::format("UPDATE f SET t = 'mine' WHERE _unid = '{:032X}'", 2));
  }
  // Whoever looks for the deadlock first is its victim.
  Process sink(rig.work->command({"apply"}), rig.work->folder.path(), {"PGOPTIONS=-c deadlock_timeout=3s"});
  if (dialect != Dialect::kSqlite) {
    REQUIRE(eventually([&] { return rig.blocks_a_sink(); }));
    if (!rig.mysql) rig.execute("SET deadlock_timeout = '30s'");
    rig.execute(fmt::format("UPDATE f SET t = 'mine' WHERE _unid = '{:032X}'", 1));
  }
  CHECK(says(sink, dialect == Dialect::kSqlite ? "database is locked" : "eadlock "));
  other_writer.reset();
  if (dialect != Dialect::kSqlite) rig.execute("COMMIT");
  CHECK(sink.wait().status == 0);
  CHECK(rig.work->sql->column("SELECT t FROM f ORDER BY _unid") == Cells{"v3", "v4"});
  CHECK(rig.stored() == 4);
  CHECK(rig.cell("SELECT count(*) FROM _notestream_dead_letters") == "0");
}

TEST_CASE("S34 a bad record becomes one dead letter, and is not passed without it", "[group]") {
  Rig rig;
  if (!rig.start(GENERATE(Dialect::kSqlite, Dialect::kPostgresql, Dialect::kMysql), 1)) return;
  rig.publish(1, 50);
  REQUIRE(rig.work->run({"apply"}).status == 0);
  const std::string bytes("\xFF\0junk", 6);
  rig.publish_raw("key\xFF", bytes);
  rig.publish(51, 100);

  rig.execute("ALTER TABLE _notestream_dead_letters RENAME TO away");
  CHECK_THAT(rig.work->run({"apply"}).err, Contains("_notestream_dead_letters"));
  CHECK(rig.stored() == 50);
  rig.execute("ALTER TABLE away RENAME TO _notestream_dead_letters");

  const auto check = [&](const Finished& run) {
    CHECK(run.status == 1);
    CHECK_THAT(run.field("counts"), Contains("\"dead_letters\":1"));
    CHECK(rig.cell("SELECT count(*) FROM f") == "100");
    CHECK(rig.work->sql->rows(
              "SELECT log_partition, log_offset, record_key, bytes, reason FROM _notestream_dead_letters") ==
          std::vector<Cells>{{"0", "50", "key%FF", bytes, "it is not a notestream event"}});
  };
  check(rig.work->run({"apply"}));
  CHECK(rig.work->run({"apply"}).status == 0);

  rig.execute("UPDATE _notestream_offsets SET next_offset = 0");
  const auto member = rig.member();
  REQUIRE(eventually([&] { return rig.stored() == 101; }));
  member->signal(SIGTERM);
  check(member->wait());
}

TEST_CASE("S34 an outage is waited out with --follow, and fails a one-time run", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kPostgresql)) return;
  rig.publish(1, 10);
  const ClosedPort port;
  const std::string down = "postgresql://etl@" + port.address() + "/dw";
  const Finished once = rig.work->run({"apply", "--to", down});
  CHECK(once.status == 1);
  CHECK_THAT(once.err, !Contains("trying again"));
  CHECK(says(*rig.work->start({"apply", "--follow", "--to", down}), "trying again in 0.4 s"));

  const auto member = rig.member();
  REQUIRE(says(*member, "reading partitions"));
  REQUIRE(eventually([&] { return rig.stored() == 10; }));
  // The sink is the session that waits for this lock.
  rig.execute("BEGIN");
  rig.execute("LOCK TABLE f");
  rig.publish(11, 20);
  REQUIRE(eventually([&] { return rig.blocks_a_sink(); }));
  rig.execute(
      "SELECT count(pg_terminate_backend(pid)) FROM pg_locks WHERE NOT granted AND relation = 'f'::regclass");
  rig.execute("COMMIT");
  CHECK(says(*member, "trying again"));
  CHECK(eventually([&] { return rig.stored() == 20; }));
  CHECK(rig.cell("SELECT count(*) FROM f") == "20");
  CHECK(rig.cell("SELECT count(*) FROM _notestream_dead_letters") == "0");
}

TEST_CASE("S27 two members use a prepared column, and add another once", "[group]") {
  Rig rig;
  if (!rig.start(GENERATE(Dialect::kPostgresql, Dialect::kMysql))) return;
  rig.publish(1, 10);
  const std::array members{rig.member(), rig.member()};
  for (const auto& member : members) REQUIRE(says(*member, "reading partitions"));
  REQUIRE(eventually([&] { return rig.stored() == 10; }));
  rig.execute(rig.mysql ? "ALTER TABLE f ADD region longtext" : "ALTER TABLE f ADD region text");
  rig.publish(11, 110, [](std::uint64_t version) {
    Event event = change(version, version);
    for (const char* name : {"Region", "Owner"}) {
      Item& item = *event.mutable_document()->add_items();
      item.set_name(name);
      item.add_texts(name);
    }
    return event;
  });
  REQUIRE(eventually([&] { return rig.stored() == 110; }));
  CHECK(rig.cell("SELECT count(*) FROM f WHERE region = 'Region' AND owner = 'Owner'") == "100");
  CHECK(rig.work->sql->column("SELECT column_name FROM _notestream_columns ORDER BY 1") ==
        Cells{"owner", "region", "t"});
  for (const auto& member : members) {
    member->signal(SIGTERM);
    CHECK(member->wait().status == 0);
  }
}

TEST_CASE("Members write to PostgreSQL at the same time", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kPostgresql, 2)) return;
  rig.publish(1, 10);
  const std::array members{rig.member(), rig.member()};
  for (const auto& member : members) {
    REQUIRE(eventually([&] {
      const std::string err = member->err();
      return err.find("[0]") != std::string::npos || err.find("[1]") != std::string::npos;
    }));
  }
  REQUIRE(eventually([&] { return rig.stored() == 10; }));
  rig.execute("BEGIN");
  rig.execute("LOCK TABLE f");
  rig.publish(11, 100);
  // Both have passed the source's lock.
  CHECK(eventually([&] {
    return rig.cell("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'f'::regclass") == "2";
  }));
  rig.execute("COMMIT");
  CHECK(eventually([&] { return rig.stored() == 100; }));
}

TEST_CASE("A large backlog takes two connections to PostgreSQL, and gives the rows that one gives",
          "[group]") {
  Rig two;
  Rig one;
  if (!two.start(Dialect::kPostgresql) || !one.start(Dialect::kPostgresql, 1)) return;
  for (Rig* rig : {&two, &one}) {
    rig->publish(1, 10);
    REQUIRE(rig->work->run({"apply"}).status == 0);
    rig->publish(11, 70'000, varied_change);
  }
  two.execute("BEGIN");
  two.execute("LOCK TABLE f");
  const auto apply = two.work->start({"apply"});
  CHECK(eventually([&] {
    return two.cell(
               "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted AND "
               "pg_blocking_pids(pid) && array(SELECT pid FROM pg_locks WHERE relation = 'f'::regclass)") ==
           "2";
  }));
  two.execute("COMMIT");
  CHECK(apply->wait().field("applied") == "69990");
  CHECK(one.work->run({"apply"}).field("applied") == "69990");
  CHECK((two.work->live_values() == one.work->live_values()));
  CHECK(two.work->run({"apply"}).field("applied") == "0");
}

TEST_CASE("A large first load takes two connections to PostgreSQL, and neither overtakes the other",
          "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kPostgresql)) return;
  rig.publish(1, 70'000);
  const Finished finished = rig.work->run({"apply"});
  CHECK(finished.field("applied") == "70000");
  CHECK_THAT(finished.err, !Contains("another sink"));
  CHECK(rig.cell("SELECT count(*) FROM f") == "70000");
}

TEST_CASE("apply creates no target without a log, and names the cure for another log", "[group]") {
  Rig rig;
  if (!rig.start(Dialect::kSqlite)) return;
  CHECK(rig.work->run({"apply", "--to", "sqlite:none.db"}).status == 1);
  CHECK(!std::filesystem::exists(rig.work->folder / "none.db"));
  rig.publish(1, 1);
  REQUIRE(rig.work->run({"apply"}).status == 0);
  rig.execute("UPDATE _notestream_source SET log_id = 'another'");
  CHECK_THAT(rig.work->run({"apply"}).err, Contains("notestream resync SOURCE --to sqlite:"));
}

}  // namespace
}  // namespace notestream::testing
