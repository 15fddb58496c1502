#include <atomic>
#include <catch2/catch.hpp>

#include "proto/text.h"
#include "tests/support/domino/rest_front.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Reply = std::optional<RestReply>;

struct Rig : cdc::Visitor {
  explicit Rig(std::uint64_t count = 8, RestOptions served = {}) : front(domino, std::move(served)) {
    for (std::uint64_t number = 0; number < count; ++number) save(samples.make(number));
    options = {.location = front.arguments().at(0),
               .scratch = scratch.path(),
               .user = domino.user,
               .password = domino.password,
               .rest = {.ca_file = front.ca_file()}};
  }

  bool listed(const cdc::Note& note) override {
    notes[note.unid] = note;
    if (on_listed) on_listed(note);
    return wants;
  }
  void read(const cdc::Note& note, Document& document) override {
    CHECK(documents.emplace(note.unid, document).second);
  }
  void unreadable(const cdc::Note& note, std::string_view reason) override { failures[note.unid] = reason; }

  cdc::Source& source() {
    if (!made) made = cdc::make_source(options);
    return *made;
  }

  cdc::ScanResult run(const cdc::ScanRequest& request = {}) {
    notes.clear();
    documents.clear();
    failures.clear();
    database = source().open();
    return source().scan(request, *this, task);
  }

  void change(const std::function<void()>& how) {
    const std::scoped_lock lock(domino.mutex);
    how();
  }
  void save(const Document& document) {
    change([&] { domino.database.save(document); });
  }

  // Answers in the server's place, so many times, the requests whose path begins with `path` and whose body
  // holds `text`.
  void answer(const std::string& path, const RestReply& reply, int times = 1000,
              const std::string& text = "") {
    front.configure([&](RestOptions& served) {
      served.intercept = [=, left = std::make_shared<std::atomic<int>>(times)](const RestRequest& request) {
        const bool meant = request.path.starts_with(path) && request.body.find(text) != std::string::npos;
        return meant && (*left)-- > 0 ? Reply(reply) : std::nullopt;
      };
    });
  }

  std::string finding(std::string_view name) {
    for (const Finding& found : source().examine(task)) {
      if (found.name == name) return found.value;
    }
    return "absent";
  }

  SampleDocuments samples;
  Domino domino;
  RestFront front;
  TempFolder scratch;
  cdc::SourceOptions options;
  std::unique_ptr<cdc::Source> made;
  Task task;

  bool wants = true;
  std::function<void(const cdc::Note&)> on_listed;
  cdc::Database database;
  std::map<Unid, cdc::Note> notes;
  std::map<Unid, Document> documents;
  std::map<Unid, std::string> failures;
};

std::map<std::string, std::string> values_of(const Document& document) {
  std::map<std::string, std::string> values;
  for (const Item& item : document.items()) {
    std::string& text = values[item.name()] = Item::Type_Name(item.type());
    for (int index = 0; index < value_count(item); ++index) append_value(text += '|', item, index);
  }
  return values;
}

Item& add_item(Document& document, const std::string& name, Item::Type type, const std::string& text) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.set_type(type);
  item.add_texts(text);
  return item;
}

TEST_CASE("REST: a full scan gives each document with its values, whatever the server leaves open") {
  const int variant = GENERATE(0, 1, 2, 3, 4);
  RestOptions served{.bulk_meta_is_flat = variant == 1, .formulas_allowed = variant != 2};
  if (variant == 3) served.modes = {"default"};
  if (variant == 4) served.fields_of_mode["dql"] = {"Form"};
  Rig rig(variant == 4 ? 1100 : 8, served);
  const cdc::ScanResult result = rig.run();
  CHECK(result.listed_all);
  CHECK(result.incomplete.empty());
  CHECK(rig.database.replica_id == (served.formulas_allowed ? rig.domino.database.replica_id : ""));
  CHECK(std::chrono::abs(result.until.value_or(Instant()) - rig.domino.database.clock) <
        std::chrono::seconds(30));
  REQUIRE(rig.documents.size() == rig.domino.database.notes.size());
  CHECK(rig.front.requests("/bulk") == (rig.documents.size() + 199) / 200);
  for (const auto& [unid, stored] : rig.domino.database.notes) {
    const Document& document = rig.documents.at(unid);
    REQUIRE(values_of(document) == values_of(stored.document));
    REQUIRE(document.place().form() == stored.document.place().form());
    REQUIRE(document.sequence() == stored.note.sequence);
    REQUIRE(instant_of(document.modified()) == stored.note.sequence_time);
    REQUIRE(rig.notes.at(unid).modified_in_file == stored.note.modified_in_file);
  }
}

TEST_CASE("REST: the schema gives each form's design") {
  Rig rig;
  rig.source().open();
  const auto designs = rig.source().designs(rig.task).value_or(std::vector<cdc::FormDesign>());
  const Document order = rig.samples.make(0);
  const auto design =
      std::ranges::find_if(designs, [](const auto& form) { return form.names.back() == "Order"; });
  REQUIRE(design != designs.end());
  for (const Item& item : order.items()) {
    if (item.name() == "Form") continue;
    INFO(item.name());
    const auto field = std::ranges::find(design->fields, item.name(), &cdc::FormDesign::Field::name);
    REQUIRE(field != design->fields.end());
    CHECK(field->type == item.type());
  }
}

TEST_CASE("REST: a poll lists what changed and the note asked for, and an idle one makes three requests") {
  Rig rig;
  rig.run();
  rig.change([&] { rig.domino.database.clock += std::chrono::hours(1); });
  rig.save(rig.samples.make(3, 1));
  const cdc::ScanRequest request{
      .since = rig.domino.database.notes.at(rig.samples.unid(3)).note.modified_in_file,
      .also = rig.samples.unid(5)};
  rig.wants = false;
  const std::uint64_t before = rig.front.requests();
  const cdc::ScanResult result = rig.run(request);
  CHECK(rig.front.requests() - before == 3);
  CHECK_FALSE(result.listed_all);
  CHECK(result.until >= request.since);
  CHECK(rig.notes.size() == 2);
  CHECK(rig.notes.contains(rig.samples.unid(3)));
  CHECK(rig.notes.contains(rig.samples.unid(5)));

  rig.change([&] { rig.domino.database.replica_id = "C125000000000002"; });
  rig.wants = true;
  CHECK_THROWS_WITH(rig.run(request), Contains("another database"));
  CHECK(rig.documents.empty());
}

TEST_CASE("REST: attachments, rich text, conflicts and profiles arrive") {
  const bool conflicts_show = GENERATE(true, false);
  Rig rig(1, {.conflict_item_is_visible = conflicts_show});
  Document rich = rig.samples.make(1);
  add_item(rich, "Story", Item::RICH_TEXT, "Grüße");
  const std::string large(3 << 20, 'x');
  for (const char* name : {"a b/#?.bin", "lost.pdf"}) rich.add_attachments()->set_name(name);
  rich.mutable_attachments(0)->set_content(large);
  rich.mutable_attachments(1)->set_unavailable(v1::DAMAGED);
  rich.mutable_place()->set_kind(Place::CONFLICT);
  rich.set_parent_unid(rig.samples.unid(0).text());
  rig.save(rich);
  Document profile;
  profile.set_unid(rig.samples.unid(2).text());
  profile.mutable_place()->set_kind(Place::PROFILE);
  profile.mutable_place()->set_form("settings");
  profile.set_profile_key("sales & service");
  rig.save(profile);

  const cdc::ScanResult result = rig.run();
  const Document& got = rig.documents.at(rig.samples.unid(1));
  CHECK(values_of(got).at("Story") == "RICH_TEXT|Grüße");
  CHECK(got.place().kind() == (conflicts_show ? Place::CONFLICT : Place::DOCUMENT));
  CHECK(got.parent_unid() == rich.parent_unid());
  REQUIRE(got.attachments_size() == 2);
  CHECK((got.attachments(0).content() == large));
  CHECK(got.attachments(1).unavailable() == v1::EXTERNAL);
  CHECK(result.tally["unavailable_attachments"] == 1);
  CHECK(result.covers_profiles);
  CHECK(rig.documents.at(rig.samples.unid(2)).profile_key() == "sales & service");
  CHECK_FALSE(rig.notes.at(rig.samples.unid(2)).modified_in_file);

  rig.front.configure([](RestOptions& served) { served.hidden_forms = {"Profile"}; });
  rig.answer("/attachments", {.body = "part", .broken = true});
  CHECK_FALSE(rig.run().covers_profiles);
  CHECK(rig.failures.contains(rig.samples.unid(1)));
}

TEST_CASE("REST: what the schema hides or cuts is named") {
  const bool filtered = GENERATE(false, true);
  Rig rig(8, {.modes_of_form = {{"Invoice", {"dql"}}},
              .hidden_forms = {"Ticket"},
              .hidden_fields = {"Secret"},
              .single_valued_fields = {"Colours"},
              .lists_files = false,
              .modes_filter_formulas = filtered});
  rig.front.configure([&](RestOptions& served) { served.design_is_readable = !filtered; });
  Document order = rig.samples.make(0);
  add_item(order, "Secret", Item::TEXT, "x");
  add_item(order, "Colours", Item::TEXT_LIST, "red").add_texts("green");
  rig.save(order);
  const cdc::ScanResult result = rig.run();
  CHECK(rig.documents.size() == 4);
  CHECK(rig.failures.empty());
  CHECK(result.tally["forms_without_the_mode"] == 1);
  CHECK(result.tally["documents_outside_the_schema"] == (filtered ? 0 : 4));
  CHECK(rig.finding("forms_without_the_mode") == "Invoice");
  CHECK(rig.finding("documents_outside_the_schema") == (filtered ? "absent" : "Invoice (2), Ticket (2)"));
  CHECK(rig.finding("fields_not_in_the_mode") == (filtered ? "absent" : "Order.Secret"));
  CHECK(rig.finding("forms_with_unknown_design") == (filtered ? "Contract, Order" : "absent"));
  CHECK_THAT(rig.finding("single_valued_fields"), Contains("Order.Colours"));
  CHECK(rig.finding("forms_without_attachment_names") == "Contract, Order");
  CHECK(rig.finding("access_level") == "READER");
  CHECK_THAT(rig.finding("version"), Contains("14.0") && Contains("1.1.7"));
}

TEST_CASE("REST: a token that expired or that a restart ended is replaced once") {
  Rig rig(900);
  rig.run();
  rig.change([&] { rig.domino.database.clock += std::chrono::hours(7); });
  rig.source().open();
  CHECK(rig.front.logins() == 2);
  rig.on_listed = [&](const cdc::Note&) {
    if (rig.notes.size() == 1) rig.front.restart();
  };
  rig.run();
  CHECK(rig.documents.size() == 900);
  CHECK(rig.front.logins() == 3);

  rig.answer("/scope/access", {.status = 401});
  CHECK_THROWS_WITH(rig.source().open(), Contains("rejected too"));
  CHECK(rig.front.logins() == 4);
}

TEST_CASE("REST: a token is renewed before it expires") {
  Rig rig(1, {.token_life = std::chrono::seconds(1)});
  rig.source().open();
  const std::uint64_t logins = rig.front.logins();
  rig.task.sleep(std::chrono::milliseconds(850));
  rig.source().open();
  CHECK(rig.front.logins() > logins);
}

TEST_CASE("REST: a rejected password is never sent again, so the account is not locked") {
  Rig rig(900);
  rig.on_listed = [&](const cdc::Note&) {
    if (rig.notes.size() > 1) return;
    rig.change([&] { rig.domino.password = "another"; });
    rig.front.restart();
  };
  for (int run = 0; run < 6; ++run) CHECK_THROWS_AS(rig.run(), cdc::LoginRefused);
  CHECK(rig.front.failed_logins() == 1);
}

TEST_CASE("REST: a listing that breaks off is asked for again") {
  using Break = RestOptions::Break;
  Rig rig(
      8, {.listing_break = GENERATE(Break::kConnectionLost, Break::kNoClosingBracket, Break::kErrorElement)});
  rig.change([&] { rig.domino.break_listing_after = 3; });
  rig.run();
  CHECK(rig.documents.size() == 8);
  CHECK(rig.front.requests("/query") == 2);
}

TEST_CASE("REST: a listing that stays wrong fails after three tries, and shows no secret") {
  const std::string error = R"({"status":500,"message":"correct horse header.token1.signature"})";
  Rig rig;
  rig.answer("/query", GENERATE_COPY(RestReply{.body = "["}, RestReply{.body = error},
                                     RestReply{.body = "[" + error + "]"}, RestReply{.body = "<html>"},
                                     RestReply{.body = "[]", .broken = true}));
  CHECK_THROWS_WITH(rig.run(), !Contains("horse") && !Contains("token1"));
  CHECK(rig.notes.empty());
  CHECK(rig.front.requests("/query") == 3);
}

TEST_CASE("REST: a document that cannot be read holds back no other") {
  Rig rig;
  const Unid bad = rig.samples.unid(2);
  SECTION("an error in the listing") {
    rig.change([&] { rig.domino.unreadable = {bad}; });
    CHECK_FALSE(rig.run().incomplete.empty());
  }
  SECTION("an error in the bulk read") {
    rig.front.configure([](RestOptions& served) { served.fields_of_mode["dql"] = {"Form"}; });
    rig.change([&] { rig.domino.unreadable = {bad}; });
    CHECK(rig.run().incomplete.empty());
  }
  SECTION("a bulk read that it cuts short") {
    rig.answer("/bulk", {.body = "[{", .broken = true}, 1000, bad.text());
    rig.run();
  }
  CHECK(rig.documents.size() == 7);
  CHECK(rig.failures.size() == 1);
  CHECK(rig.failures.contains(bad));
}

TEST_CASE("REST: only error 1029 proves a document absent") {
  Rig rig(4, {.modes_of_form = {{"Invoice", {}}}, .missing_mode_status = GENERATE(400, 404)});
  const Unid gone = rig.samples.unid(2);
  rig.on_listed = [&](const cdc::Note& note) {
    if (note.unid == gone) rig.change([&] { rig.domino.database.remove(gone); });
  };
  CHECK(rig.run().tally["documents_gone_before_reading"] == 1);
  CHECK(rig.failures.empty());
  std::vector unids = {rig.samples.unid(0), rig.samples.unid(1), gone};
  rig.source().keep_only_absent(unids, rig.task);
  CHECK(unids == std::vector{gone});

  rig.answer("/bulk", {.body = "[]"});
  rig.source().keep_only_absent(unids, rig.task);
  CHECK(unids.empty());
  rig.run();
  CHECK(rig.failures.size() == 2);

  rig.answer("/bulk", {.body = fmt::format(R"([{{"status":404,"errorId":1029,"details":"{}"}}])",
                                           rig.samples.unid(0).text())});
  rig.run();
  CHECK(rig.failures.size() == 2);
}

TEST_CASE("REST: a listing proves nothing when the access or the schema changed around it") {
  Rig rig;
  rig.run();
  SECTION("groups, since they were last asked for") {
    rig.front.configure([](RestOptions& served) { served.groups = {"Sales"}; });
  }
  SECTION("the schema") {
    rig.front.configure([](RestOptions& served) { served.hidden_forms = {"Order"}; });
  }
  SECTION("roles, during the scan") {
    rig.on_listed = [&](const cdc::Note&) { rig.change([&] { rig.domino.roles = {"[Sales]"}; }); };
  }
  CHECK_FALSE(rig.run().incomplete.empty());
  const cdc::Database after = rig.source().open();
  CHECK(after.access + after.shape != rig.database.access + rig.database.shape);
  CHECK(rig.run().incomplete.empty());
}

TEST_CASE("REST: what is wrong with the server is said") {
  Rig rig;
  const auto fails_with = [&](const char* words) { CHECK_THROWS_WITH(rig.run(), Contains(words)); };
  SECTION("an untrusted certificate") {
    rig.options.rest.ca_file.clear();
    fails_with("certificate");
    CHECK(rig.front.requests() == 0);
  }
  SECTION("too little access") {
    rig.source().open();
    rig.change([&] { rig.domino.access_level = 1; });
    fails_with("DEPOSITOR");
    rig.change([&] { rig.domino.access_level = 0; });
    fails_with("NOACCESS");
  }
  SECTION("another scope") {
    rig.options.location += "x";
    fails_with("scope's name");
  }
  SECTION("another mode") {
    rig.options.rest.mode = "sync";
    fails_with("has the mode 'sync'");
  }
  SECTION("no queries") {
    rig.front.configure([](RestOptions& served) { served.dql_access = false; });
    fails_with("DQL access");
  }
  SECTION("a scan limit") {
    rig.front.configure([](RestOptions& served) { served.scan_limit = 3; });
    fails_with("maximum of 3");
  }
  SECTION("a redirect") {
    rig.answer("/scope", {.status = 302});
    fails_with("redirects");
  }
}

TEST_CASE("REST: an agent is run once, even when it fails") {
  Rig rig(0);
  rig.source().run_agent("Notify", rig.task);
  CHECK(rig.domino.agent_runs == std::vector<std::string>{"Notify"});
  rig.change([&] { rig.domino.agents_fail = true; });
  CHECK_THROWS_WITH(rig.source().run_agent("Notify", rig.task), Contains("ended with an error"));
  CHECK(rig.front.requests("/run/agent") == 2);
}

TEST_CASE("REST: a wrong URL is refused before any connection") {
  const auto make = [](const char* url) {
    return cdc::make_source({.location = url, .user = "u", .password = "p"});
  };
  for (const char* url :
       {"domino+http://localhost:1/crm", "domino+http://127.0.0.1/crm/", "Domino+HTTP://[::1]:1/crm"})
    CHECK(make(url)->is_server());
  for (const char* url :
       {"domino+http://hub.invalid/crm", "domino+http://127.0.0.1.invalid/crm", "domino+https://",
        "domino+https://hub.invalid:8880/", "domino+https://u:secret@hub.invalid/crm"}) {
    CHECK_THROWS_AS(make(url), UsageError);
    CHECK_THROWS_WITH(make(url), !Contains("secret"));
  }
  CHECK_THROWS_WITH(cdc::make_source({.location = "domino+https://hub.invalid/crm"}), Contains("--user"));
}

}  // namespace
}  // namespace notestream::testing
