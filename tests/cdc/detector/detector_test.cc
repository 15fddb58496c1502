#include <catch2/catch.hpp>
#include <set>

#include "tests/cdc/detector/rig.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using std::chrono::days;
using std::chrono::hours;

// The event of a run that must give exactly one.
Event only(std::vector<Event> events) {
  REQUIRE(events.size() == 1);
  return events.front();
}

TEST_CASE("a first run sends every document, and a second nothing") {
  Rig rig(20);
  rig.options.grace = hours(1);
  CHECK(rig.run().size() == 20);
  CHECK(rig.outcome.changes.created == 20);
  CHECK(cdc::since_timestamp(rig.ledger()) == rig.model.clock);
  rig.restart();
  CHECK(rig.run().empty());
  CHECK(rig.source.reads == 20);
  CHECK(rig.source.full_scans == 1);
}

TEST_CASE("S01 a deletion carries the last known form and times, and an unknown stub gives nothing") {
  Rig rig(3);
  rig.run();
  const Document before = rig.model.notes.at(rig.unid(1)).document;
  const bool soft = GENERATE(false, true);
  rig.model.remove(rig.unid(1), soft ? cdc::Note::State::kSoftDeleted : cdc::Note::State::kStub);
  const Instant deleted_at = rig.model.clock;
  rig.model.save(rig.samples.make(3));
  rig.model.remove(rig.unid(3));

  const Event event = only(rig.run());
  CHECK(event.operation() == v1::DELETE);
  CHECK(event.deletion().reason() == (soft ? Deletion::SOFT_DELETION : Deletion::STUB));
  CHECK(instant_of(event.deletion().time()) == deleted_at);
  CHECK(event.document().place().form() == before.place().form());
  CHECK(instant_of(event.document().created()) == instant_of(before.created()));
  CHECK(instant_of(event.document().modified()) == instant_of(before.modified()));
  CHECK(event.document().items().empty());
}

TEST_CASE("S02 a stub that was purged before it was read is found by a comparison") {
  Rig rig(5);
  rig.run();
  rig.restart();
  rig.model.remove(rig.unid(2));
  rig.model.clock += days(100);
  rig.model.purge_stubs();
  const Event event = only(rig.run());
  CHECK(event.document().unid() == rig.unid(2).text());
  CHECK(event.deletion().reason() == Deletion::MISSING);
  CHECK(rig.outcome.tally["deletions_without_stub"] == 1);
  CHECK(rig.source.reads == 5);
}

TEST_CASE("S03 a document that vanishes is found by the next scheduled comparison") {
  Rig rig(10);
  rig.run();
  rig.model.notes.erase(rig.unid(4));
  CHECK(rig.run().empty());
  rig.options.compare_every = {};
  rig.restart();
  CHECK(only(rig.run()).deletion().reason() == Deletion::MISSING);
}

TEST_CASE("S04 a document that comes back with a lower sequence number gets a higher version") {
  Rig rig;
  Document document = rig.samples.make(0);
  document.set_sequence(5);
  rig.model.replicate(document);
  rig.run();
  rig.model.remove(rig.unid(0));
  const Event deletion = only(rig.run());
  rig.model.purge_stubs();
  document.set_sequence(3);
  rig.model.replicate(document);
  const Event event = only(rig.run());
  CHECK(event.operation() == v1::CREATE);
  CHECK(event.version() > deletion.version());
}

TEST_CASE("S05 a document that replication delivers with an old date is found by a poll") {
  Rig rig(2);
  rig.run();
  Document old = rig.samples.make(7);
  const Instant edited = rig.model.clock - days(365);
  set_timestamp(*old.mutable_modified(), edited);
  rig.model.replicate(old);
  CHECK(instant_of(only(rig.run()).document().modified()) == edited);
  CHECK(rig.source.full_scans == 1);
}

TEST_CASE("S06 the since-timestamp follows the database's clock, not the agent's") {
  Rig rig;
  std::uint64_t number = 0;
  for (const hours offset : {hours(-2), hours(2), hours(5 * 365 * 24)}) {
    rig.model.clock = now() + offset;
    for (int save = 0; save < 2; ++save, ++number) {
      rig.model.save(rig.samples.make(number));
      CHECK(only(rig.run()).document().unid() == rig.unid(number).text());
      CHECK(cdc::since_timestamp(rig.ledger()) == rig.model.clock);
    }
  }
  CHECK(rig.source.full_scans == 1);
}

TEST_CASE("S07 a database that is restored from an older copy is followed back") {
  Rig rig(3);
  rig.run();
  const NotesModel backup = rig.model;
  rig.model.save(rig.samples.make(0, 1));
  rig.model.save(rig.samples.make(9));
  rig.model.remove(rig.unid(2));
  rig.run();
  rig.model = backup;
  CHECK(rig.run().size() == 3);
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE("S11 a run that is killed among equal timestamps resumes near where it stopped") {
  Rig rig;
  rig.model.tick = {};
  for (std::uint64_t number = 0; number < 1000; ++number) rig.model.save(rig.samples.make(number));
  rig.options.batch_size = 100;
  const auto fatal_step = GENERATE(Rig::Step::kBeforeAppend, Rig::Step::kBeforeAcknowledgement);
  int batches = 0;
  rig.log_fault = [&](Rig::Step step) {
    if (step == fatal_step && ++batches == 4) throw TransientError("killed");
  };
  CHECK_THROWS_AS(rig.run(), TransientError);
  rig.restart();
  CHECK_FALSE(cdc::since_timestamp(rig.ledger()));
  const std::vector<Event> events = rig.run();
  CHECK(events.size() == 1000);
  CHECK(std::ranges::all_of(events, [](const Event& event) { return event.operation() == v1::CREATE; }));
  CHECK(rig.source.reads <= 1200);
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE("S12 a source that is down or fails halfway loses no change and proves no deletion") {
  Rig rig(8);
  rig.options.compare_every = {};
  rig.run();
  const auto since = cdc::since_timestamp(rig.ledger());
  for (std::uint64_t number = 0; number < 8; ++number) rig.model.save(rig.samples.make(number, 1));

  rig.source.down = true;
  CHECK_THROWS_AS(rig.run(), TransientError);
  rig.source.down = false;
  int listed = 0;
  rig.source.before_note = [&](const Unid&) {
    if (++listed == 5) throw TransientError("the connection broke");
  };
  CHECK_THROWS_AS(rig.run(), TransientError);
  CHECK(cdc::since_timestamp(rig.ledger()) == since);

  const std::vector<Event> events = rig.run();
  CHECK(events.size() == 8);
  CHECK(std::ranges::all_of(events, [](const Event& event) { return event.operation() == v1::UPDATE; }));
}

TEST_CASE("an unreadable document fails the run by UNID, and is neither deleted nor in the others' way") {
  Rig rig(5);
  rig.run();
  const auto since = cdc::since_timestamp(rig.ledger());
  for (std::uint64_t number = 0; number < 5; ++number) rig.model.save(rig.samples.make(number, 1));
  rig.source.is_unreadable = [&](const Unid& unid) { return unid == rig.unid(2); };
  for (const std::uint64_t delivered : {4, 0}) {
    CHECK_THROWS_WITH(rig.run(), Contains(rig.unid(2).text()));
    CHECK(rig.outcome.failed == 1);
    CHECK(rig.outcome.changes.total() == delivered);
    CHECK(cdc::since_timestamp(rig.ledger()) == since);
  }
  rig.source.is_unreadable = {};
  rig.run();
  CHECK(rig.outcome.changes.updated == 1);
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE("another replica of the same database gives no event") {
  Rig rig(6);
  rig.run();
  rig.model.become_new_replica();
  CHECK(rig.run().empty());
  CHECK(rig.source.full_scans == 2);
}

TEST_CASE("another database is refused until a resync, also when only the log remembers the first") {
  Rig rig(30);
  rig.run();
  rig.restart();
  if (GENERATE(false, true)) std::filesystem::remove_all(rig.folder / "ledger");
  rig.model = {.replica_id = "C125000000000002"};
  rig.model.save(rig.samples.make(99));
  CHECK_THROWS_WITH(rig.run(), Contains("resync"));
  CHECK(rig.events().size() == 30);
  rig.detector().resync({}, rig.outcome);
  CHECK(rig.consumed() == rig.expected());
  CHECK_NOTHROW(rig.run());
}

TEST_CASE("many missing documents are deleted only with consent") {
  const auto [documents, missing, refused] = GENERATE(table<std::uint64_t, std::uint64_t, bool>(
      {{20, 10, false}, {100, 11, true}, {110, 11, false}, {11, 11, true}}));
  Rig rig(documents);
  rig.options.compare_every = {};
  rig.run();
  for (std::uint64_t number = 0; number < missing; ++number) rig.model.notes.erase(rig.unid(number));
  if (refused) {
    // New documents must not make the share look small on the second try.
    for (std::uint64_t number = 1000; number < 1200; ++number) rig.model.save(rig.samples.make(number));
    for (int attempt = 0; attempt < 2; ++attempt) {
      CHECK_THROWS_WITH(rig.run(), Contains("--accept-missing"));
      CHECK(rig.outcome.changes.deleted == 0);
    }
    rig.options.accept_missing = true;
    rig.restart();
  }
  rig.run();
  CHECK(rig.outcome.changes.deleted == missing);
}

TEST_CASE("an incomplete listing proves no absence") {
  Rig rig(5);
  rig.options.compare_every = {};
  rig.run();
  rig.model.notes.erase(rig.unid(0));
  rig.source.incomplete = "the file was copied while open";
  CHECK(rig.run().empty());
  CHECK(rig.outcome.tally["absent_documents_kept"] == 1);
  rig.source.incomplete.clear();
  CHECK(only(rig.run()).operation() == v1::DELETE);
}

TEST_CASE("a document that changes form names every former place") {
  Rig rig;
  Document document = rig.samples.make(0);
  Event event;
  for (const char* form : {"Lead", "Customer", "Archive", "LEAD"}) {
    document.mutable_place()->set_form(form);
    rig.model.save(document);
    event = only(rig.run());
  }
  std::set<std::string> former;
  for (const Place& place : event.former_places()) former.insert(place.form());
  CHECK(former == std::set<std::string>{"Customer", "Archive"});
}

TEST_CASE("an update names the items that changed, also after the ledger was lost") {
  Rig rig(1);
  Document document = rig.samples.make(0);
  CHECK(only(rig.run()).changed_items().empty());
  if (GENERATE(false, true)) {
    rig.restart();
    std::filesystem::remove_all(rig.folder / "ledger");
  }
  const auto changed = [&] {
    rig.model.save(document);
    const Event event = only(rig.run());
    CHECK_FALSE(event.changed_items_uncertain());
    return std::set<std::string>(event.changed_items().begin(), event.changed_items().end());
  };
  CHECK(changed().empty());

  const std::set<std::string> expected{document.items(3).name(), document.items(24).name(), "Added", "$FILE"};
  document.mutable_items(3)->add_texts("more");
  document.mutable_items()->RemoveLast();
  document.mutable_items()->SwapElements(5, 6);
  document.add_items()->set_name("Added");
  document.add_attachments()->set_sha256("ab");
  CHECK(changed() == expected);

  document.add_items()->set_name("ADDED");
  CHECK(changed() == std::set<std::string>{"Added"});
}

TEST_CASE("an update whose predecessor may be lost names every item") {
  Rig rig(1);
  rig.run();
  rig.model.save(rig.samples.make(0, 1));
  rig.log_fault = [](Rig::Step) { throw TransientError("down"); };
  CHECK_THROWS(rig.run());
  rig.log_fault = {};
  const Event event = only(rig.run());
  CHECK(event.changed_items_uncertain());
  CHECK(event.changed_items_size() == SampleDocuments::kItems);
}

TEST_CASE("setting the since-timestamp back sends again what changed after it") {
  Rig rig(4);
  const Instant middle = rig.model.clock;
  rig.run();
  rig.model.save(rig.samples.make(0, 1));
  rig.model.remove(rig.unid(1));
  rig.run();
  cdc::set_since_timestamp(rig.ledger(), middle);
  CHECK(cdc::since_timestamp(rig.ledger()) == middle);
  CHECK(rig.run().size() == 2);
  CHECK(rig.run().empty());
  cdc::set_since_timestamp(rig.ledger(), std::nullopt);
  CHECK(rig.run().size() == 4);
  CHECK(cdc::since_timestamp(rig.ledger()) == rig.model.clock);
}

TEST_CASE("setting the since-timestamp forward enters what it skips, unsent") {
  Rig rig(4);
  cdc::set_since_timestamp(rig.ledger(), rig.model.clock);
  rig.model.save(rig.samples.make(4));
  CHECK(only(rig.run()).document().unid() == rig.unid(4).text());
  CHECK(rig.outcome.tally["skipped_changes"] == 4);
  rig.options.compare_every = {};
  rig.restart();
  CHECK(rig.run().empty());
  rig.model.remove(rig.unid(0));
  CHECK(only(rig.run()).operation() == v1::DELETE);
}

TEST_CASE("a lost ledger catches up from the log, and sends only what changed") {
  Rig rig(6);
  rig.run();
  rig.restart();
  std::filesystem::remove_all(rig.folder / "ledger");
  rig.model.notes.erase(rig.unid(0));
  rig.model.save(rig.samples.make(1, 1));
  CHECK(rig.run().size() == 2);
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE(
    "a repair sends exactly the named documents, above the target's version, and deletes surplus rows") {
  Rig rig(6);
  rig.run();
  Place place;
  place.set_form("Stray");
  const auto rows = [&](const auto& visit) {
    visit(rig.unid(2), place);
    visit(rig.unid(77), place);
  };
  rig.detector().repair({.highest_version = 500, .for_each_live_row = rows}, rig.outcome);
  const std::vector<Event> events = rig.run();
  REQUIRE(events.size() == 2);
  CHECK(events[0].document().unid() == rig.unid(2).text());
  CHECK(events[0].version() > 500);
  CHECK(events[0].former_places(0).form() == "Stray");
  CHECK(events[1].operation() == v1::DELETE);
  CHECK(events[1].document().place().form() == "Stray");
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE("a new log gets every live document") {
  Rig rig(6);
  rig.run();
  rig.restart();
  std::filesystem::remove_all(rig.folder / "log");
  CHECK(rig.run().size() == 6);
  CHECK(rig.run().empty());
}

}  // namespace
}  // namespace notestream::testing
