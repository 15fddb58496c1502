#include <catch2/catch.hpp>
#include <random>
#include <set>
#include <thread>

#include "cdc/detector/read_selected.h"
#include "tests/cdc/detector/rig.h"

namespace notestream::testing {
namespace {

Item& add_text(Document& document, const std::string& name, const std::string& text) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.add_texts(text);
  item.set_summary(true);
  return item;
}

Document note(const Rig& rig, std::uint64_t number, const std::string& form,
              const std::string& status = "open") {
  Document document;
  document.set_unid(rig.unid(number).text());
  document.mutable_place()->set_form(form);
  add_text(document, "Form", form);
  add_text(document, "Status", status);
  return document;
}

std::set<std::string> live_unids(Rig& rig) {
  std::set<std::string> unids;
  for (const auto& [unid, document] : rig.consumed()) unids.insert(unid);
  return unids;
}

std::set<std::string> item_names(const Document& document) {
  std::set<std::string> names;
  for (const Item& item : document.items()) names.insert(item.name());
  return names;
}

TEST_CASE("a document leaves and enters the selection, and one that never matched leaves no trace") {
  Rig rig;
  rig.filter.select = R"(SELECT Status = "open")";
  rig.model.save(note(rig, 0, "Task"));
  rig.model.save(note(rig, 1, "Task", "done"));
  rig.model.save(note(rig, 2, "Task", "done"));
  CHECK(rig.run().size() == 1);

  rig.model.save(note(rig, 0, "Archive", "done"));
  rig.model.remove(rig.unid(2));
  std::vector<Event> events = rig.run();
  REQUIRE(events.size() == 1);
  CHECK(events[0].deletion().reason() == Deletion::LEFT_SELECTION);
  CHECK(events[0].document().place().form() == "Task");

  rig.model.save(note(rig, 1, "Task"));
  rig.model.remove(rig.unid(0));
  events = rig.run();
  REQUIRE(events.size() == 1);
  CHECK(events[0].operation() == v1::CREATE);
  CHECK(rig.ledger().head().live_notes() == 1);
  CHECK(rig.source.full_scans == 1);
}

TEST_CASE("a changed formula takes effect on the next run, whatever share it removes") {
  Rig rig;
  for (std::uint64_t number = 0; number < 40; ++number)
    rig.model.save(note(rig, number, number < 5 ? "Lead" : "Task"));
  rig.run();
  rig.filter.select = R"(Form = "Lead")";
  rig.restart();
  CHECK(rig.run().size() == 35);
  CHECK(rig.outcome.changes.deleted == 35);

  const std::uint64_t reads = rig.source.reads;
  rig.options.compare_every = {};
  rig.restart();
  CHECK(rig.run().empty());
  CHECK(rig.source.reads == reads);

  rig.filter.select.clear();
  rig.restart();
  CHECK(rig.run().size() == 35);
  CHECK(rig.consumed() == rig.expected());
}

TEST_CASE("a formula that reads the clock is applied afresh to unchanged documents") {
  Rig rig;
  rig.filter.select = "Expires > @Now";
  rig.run();
  const Instant expires = now() + std::chrono::seconds(2);
  Document document = note(rig, 0, "Offer");
  Item& item = *document.add_items();
  item.set_name("Expires");
  item.set_type(Item::TIME);
  item.set_summary(true);
  item.add_times(Time::of(expires).text());
  rig.model.save(document);
  rig.run();
  std::this_thread::sleep_until(expires + std::chrono::seconds(1));
  rig.restart();
  rig.run();
  CHECK(rig.consumed().empty());
  CHECK(rig.events().size() == 2);
}

// Ten documents, each with a random status and a random parent, which may be itself or not exist.
struct Forest {
  struct Node {
    bool open = false;
    std::optional<std::uint64_t> parent;
  };

  bool selected(std::uint64_t number, int generations) const {
    const auto node = nodes.find(number);
    if (node == nodes.end()) return false;
    const auto& [open, parent] = node->second;
    return open || (generations > 0 && parent && selected(*parent, generations - 1));
  }

  void change(Rig& rig, std::mt19937& random) {
    const std::uint64_t number = random() % 10;
    if (random() % 5 == 0 && nodes.erase(number) > 0) {
      rig.model.remove(rig.unid(number));
      return;
    }
    Node& node = nodes[number] = {.open = random() % 4 == 0};
    Document document = note(rig, number, "Topic", node.open ? "open" : "done");
    if (random() % 4 != 0) document.set_parent_unid(rig.unid(node.parent.emplace(random() % 10)).text());
    rig.model.save(document);
  }

  std::map<std::uint64_t, Node> nodes;
};

TEST_CASE("responses follow their ancestors in and out of the selection") {
  const auto [function, generations] =
      GENERATE(table<std::string, int>({{"@AllChildren", 1}, {"@AllDescendants", 10}}));
  const std::uint32_t seed = GENERATE(range(1U, 7U));
  CAPTURE(function, seed);
  std::mt19937 random(seed);
  Rig rig;
  rig.filter.select = R"(SELECT Status = "open" | )" + function;
  Forest forest;
  for (int round = 0; round < 25; ++round) {
    for (std::uint32_t changes = 1 + (random() % 4); changes > 0; --changes) forest.change(rig, random);
    std::set<std::string> expected;
    for (const auto& [number, node] : forest.nodes) {
      if (forest.selected(number, generations)) expected.insert(rig.unid(number).text());
    }
    rig.run();
    REQUIRE(live_unids(rig) == expected);

    std::set<std::string> exported;
    cdc::Filter filter(rig.filter);
    Task task;
    cdc::read_selected(rig.source, filter,
                       {.read = [&](Document& document) { exported.insert(document.unid()); }}, task);
    REQUIRE(exported == expected);
  }
}

TEST_CASE("excluded forms and items never reach the log, and the formula still sees the items") {
  Rig rig;
  rig.filter = {.select = R"(Status = "open")",
                .exclude_forms = {"(tmp*"},
                .exclude_items = {"STATUS", "*salary*", "Team"}};
  Document document = note(rig, 0, "Staff");
  add_text(document, "BaseSalary2", "1");
  add_text(document, "Team", "[HR]").set_readers(true);
  rig.model.save(document);
  rig.model.save(note(rig, 1, "(TmpDialog)"));
  const std::vector<Event> events = rig.run();
  REQUIRE(events.size() == 1);
  CHECK(item_names(events[0].document()) == std::set<std::string>{"Form"});
  CHECK(events[0].document().readers_unknown());
  CHECK(rig.outcome.tally["excluded_items"] == 3);
}

TEST_CASE("a directory's password hashes and ID files are left out unless asked for") {
  Rig rig;
  Document person = note(rig, 0, "Person");
  add_text(person, "httpPassword", "(GhashOfAPassword)");
  for (const char* name : {"UserID", "user.ID", "photo.jpg"}) person.add_attachments()->set_name(name);
  rig.model.save(person);
  const Document sent = rig.run().at(0).document();
  CHECK(item_names(sent) == std::set<std::string>{"Form", "Status"});
  REQUIRE(sent.attachments_size() == 1);
  CHECK(sent.attachments(0).name() == "photo.jpg");
  CHECK(rig.outcome.tally["password_hashes_left_out"] == 1);
  CHECK(rig.outcome.tally["id_files_left_out"] == 2);

  rig.filter.include_secrets = true;
  rig.restart();
  rig.run();
  CHECK(rig.consumed() == rig.expected());

  rig.filter.attachments = false;
  rig.restart();
  CHECK(rig.run().at(0).document().attachments().empty());
}

TEST_CASE("S19 an encrypted item and an unreadable document cost no other document, and delete nothing") {
  Rig rig(100);
  Document sealed = rig.samples.make(49);
  Item& item = *sealed.add_items();
  item.set_name("Secret");
  item.set_type(Item::UNAVAILABLE);
  item.set_unavailable(v1::ENCRYPTED);
  rig.model.save(sealed);
  rig.source.is_unreadable = [&](const Unid& unid) { return unid == rig.unid(59); };
  CHECK_THROWS_WITH(rig.run(), Catch::Contains(rig.unid(59).text()) && Catch::Contains("cannot be opened"));
  CHECK(rig.outcome.changes.created == 99);

  rig.source.is_unreadable = {};
  rig.run();
  CHECK(rig.outcome.changes.total() == 1);
  CHECK(rig.consumed() == rig.expected());
}

}  // namespace
}  // namespace notestream::testing
