#include "sinks/audit.h"

#include <algorithm>
#include <cmath>

#include "tests/sinks/fixture.h"

namespace notestream::testing {
namespace {

using sinks::Difference;
using sinks::OnDelete;
using sinks::PinnedType;

std::vector<Difference> compare(const Fixture& sql, Events events) {
  std::vector<Difference> found;
  sinks::Audit audit(sql.options(), [&found](const Difference& difference) { found.push_back(difference); });
  for (Event& event : events) audit.add(*event.mutable_document());
  audit.flush();
  return found;
}

// Such as "1 value Title" for document 1, sorted.
Names differences(const Fixture& sql, const Events& events) {
  const Names kinds{"missing", "surplus", "value", "file"};
  Names lines;
  for (const Difference& difference : compare(sql, events)) {
    lines.push_back(fmt::format("{} {}{}{}", std::stoi(difference.unid.text(), nullptr, 16),
                                kinds[static_cast<std::size_t>(difference.kind)],
                                difference.name.empty() ? "" : " ", difference.name));
  }
  std::ranges::sort(lines);
  return lines;
}

void change(const Fixture& sql, const std::string& statement, int document) {
  sql->rows(fmt::format("{} WHERE _unid = '{}'", statement, unid(document)));
}

void send_again(const Fixture& sql, Events events) {
  const std::uint64_t version = sinks::Sink(sql.options()).highest_version() + 1;
  for (Event& event : events) {
    event.set_version(version);
    event.set_operation(v1::UPDATE);
  }
  sql.apply(events);
}

SQL_TEST_CASE("An audit finds nothing in what a sink has written, through every widening") {
  const std::vector<Item> items{number("", 0.1),
                                number("", std::nan("")),
                                time("", kCreatedAt),
                                time("", "1988-01-15"),
                                time("", "12:30:00.05"),
                                text("", std::string("ä\0 😀 ", 9)),
                                numbers("", {1e30, -0.0, 1e-7, 1.2345678901234567e19}),
                                texts("", {"a, \"b\\", "\t\x01/"}),
                                rich_text("", "plain", "<p>rich"),
                                encrypted("")};
  // Each pair of values shares a column.
  Events events{with_file("empty", "", with_file("a", std::string("\0\xFF", 2), saved(1, 1, "F"))),
                saved(2, 1, "f")};
  for (std::size_t i = 0; i < items.size() * items.size(); ++i) {
    for (const std::size_t side : {0, 1}) {
      Item& item = *events[side].mutable_document()->add_items() =
          items[side == 0 ? i / items.size() : i % items.size()];
      item.set_name(fmt::format("I{}", i));
    }
  }
  Document& profile = *events.emplace_back(saved(3, 1, "F")).mutable_document();
  profile.mutable_place()->set_kind(Place::PROFILE);
  profile.set_profile_key("key");
  profile.set_parent_unid(unid(1));
  CHECK(differences(sql, events) == Names{"1 missing", "2 missing", "3 missing"});
  CHECK(sql->tables().empty());
  sql.apply(events);
  CHECK(differences(sql, events) == Names{});
  profile.set_profile_key("other");
  profile.clear_parent_unid();
  CHECK(differences(sql, events) == Names{"3 value _parent_unid", "3 value _profile_key"});
}

SQL_TEST_CASE("An audit reads every table of a wide form") {
  std::vector<Item> items;
  items.reserve(1100);
  for (int i = 0; i < 1100; ++i) items.push_back(number(fmt::format("N{}", i), i));
  const Events events{saved(1, 1, "F", items), saved(2, 1, "F", items), saved(3, 1, "F")};
  sql.apply(events);
  CHECK(differences(sql, events) == Names{});
  const std::string last =
      sql->cell("SELECT table_name FROM _notestream_columns WHERE item = 'N1099'").value_or("");
  REQUIRE(last != "f");
  change(sql, "UPDATE " + last + " SET n1099 = 1, _created = NULL", 1);
  change(sql, "UPDATE f SET _created = NULL", 1);
  change(sql, "DELETE FROM " + last, 2);
  CHECK(differences(sql, events) == Names{"1 value N1099", "1 value _created", "2 missing"});
  send_again(sql, events);
  CHECK(differences(sql, events) == Names{});
}

SQL_TEST_CASE("An audit follows the recorded mapping") {
  sinks::Mapping mapping{.forms = {{.table = "t",
                                    .items = {{.item = "Price", .type = PinnedType::parse("decimal(5,2)")},
                                              {.item = "Secret", .keep = false}}},
                                   {.table = "t"},
                                   {.keep = false}}};
  for (const int i : {0, 1, 2}) mapping.forms[i].place.set_form(std::string(1, "ABC"[i]));
  Events events{saved(1, 1, "A", {number("Price", 0.5), text("Secret", "s")}),
                saved(2, 1, "A", {text("Price", "ask")}), saved(3, 1, "B", {text("Note", "n")}),
                saved(4, 1, "C")};
  sinks::SinkOptions options = sql.options();
  options.mapping = std::make_shared<sinks::Mapping>(mapping);
  sinks::Sink sink(options);
  drain(sink, events);
  CHECK(differences(sql, events) == Names{});
  change(sql, "UPDATE t SET price__other = 'free'", 2);
  change(sql, "UPDATE t SET _form = 'A'", 3);
  CHECK(differences(sql, events) == Names{"2 value Price", "3 value _form"});

  sinks::Audit audit(sql.options(), [](const Difference&) {});
  CHECK_FALSE(audit.add(*events[3].mutable_document()));
  CHECK(audit.same_table(mapping.forms[0].place, mapping.forms[1].place));
  CHECK_FALSE(audit.same_table(mapping.forms[0].place, mapping.forms[2].place));
  CHECK(next_offset(audit.bookmark()) == 4);
}

SQL_TEST_CASE("An audit finds each kind of damage, and sending the documents again mends it") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kDelete, OnDelete::kKeep);
  Events events;
  for (int i = 1; i <= 8; ++i) {
    events.push_back(with_file(
        "a", "one",
        with_file("b", "two", saved(i, 1, "F", {text("Title", "t"), texts("Tags", {"a, b", "c"})}))));
  }
  events.push_back(saved(9, 1, "F"));
  sql.apply(events);
  change(sql, "UPDATE f SET title = 'T'", 1);
  change(sql, R"(UPDATE f SET tags = '["a,  b", "c"]')", 2);
  change(sql, "DELETE FROM f", 3);
  change(sql, "UPDATE f SET _deleted_at = _created", 4);
  const std::string other_bytes = sql.dialect == Dialect::kSqlServer ? "0x6F6E61" : "'ona'";
  sql->rows(fmt::format("UPDATE _attachments SET content = {} WHERE _unid = '{}' AND name = 'a'", other_bytes,
                        unid(5)));
  change(sql, "DELETE FROM _attachments", 6);
  change(sql, "UPDATE f SET title = 'extra'", 9);
  sql->rows(fmt::format(
      "INSERT INTO _attachments (_unid, _position, _version, name) VALUES ('{}', 1, 99, 'c')", unid(9)));
  CHECK(differences(sql, events) == Names{"1 value Title", "2 value Tags", "3 missing", "4 missing",
                                          "5 file a", "6 file a", "6 file b", "9 file c", "9 value Title"});
  const Difference cell = compare(sql, {events[0]}).at(0);
  CHECK(Cells{cell.in_notes, cell.in_sql} == Cells{"t", "T"});
  CHECK_THAT(compare(sql, {events[4]}).at(0).in_notes.value_or(""),
             Catch::StartsWith("3 bytes, SHA-256 7692c3ad3540bb80"));
  send_again(sql, events);
  CHECK(differences(sql, events) == Names{});
}

SQL_TEST_CASE("An audit lists live rows, also one that a user has added") {
  sql.apply({saved(1, 1, "F"), saved(2, 1, "F"), deleted(2, 2, "F")});
  sql->rows(fmt::format("INSERT INTO f (_unid, _version) VALUES ('{}', 1)", unid(3)));
  sinks::Audit audit(sql.options(), [](const Difference&) {});
  std::map<Unid, std::string> live;
  audit.for_each_live_row([&live](const Unid& row, const Place& place) { live[row] = place.form(); }, Task());
  const auto id = [](int document) { return Unid::parse(unid(document)).value_or(Unid()); };
  CHECK((live == std::map<Unid, std::string>{{id(1), "F"}, {id(3), "F"}}));
  CHECK(audit.live_places(id(3)).size() == 1);
  CHECK(audit.live_places(id(2)).empty());
}

SQL_TEST_CASE("What is lacking, too narrow or unreadable is a difference and no failure") {
  const Events events{saved(1, 1, "F", {number("N", 1), text("Gone", "g"), time("Due", kCreatedAt)}),
                      saved(2, 1, "F", {number("N", 2)}), saved(3, 1, "G")};
  sql.apply(events);
  CHECK(differences(
            sql,
            {saved(1, 1, "F", {text("N", "1"), text("Gone", "g"), time("Due", kCreatedAt), text("New", "n")}),
             events[1], saved(4, 1, "H")}) == Names{"1 value N", "1 value New", "4 missing"});
  sql->rows("ALTER TABLE f DROP COLUMN gone");
  sql->rows("ALTER TABLE f DROP COLUMN due");
  sql->rows("ALTER TABLE f ADD due varchar(20)");
  change(sql, "UPDATE f SET due = 'yesterday'", 1);
  sql->rows("DROP VIEW _documents");
  sql->rows("DROP TABLE g");
  CHECK(differences(sql, events) == Names{"1 value Due", "1 value Gone", "3 missing"});
}

}  // namespace
}  // namespace notestream::testing
