// Rich text, attachments, what is unavailable, and the view of all documents.

#include "sinks/batch_writer.h"
#include "tests/sinks/fixture.h"

namespace notestream::testing {
namespace {

using sinks::OnDelete;

Table files(const Fixture& sql) { return sql->rows("SELECT name, content FROM _attachments ORDER BY name"); }

SQL_TEST_CASE("Rich text has its MIME beside it, whatever becomes of its column") {
  sql.apply({saved(1, 1, "F", {number("Body", 1), rich_text("Blank", "", "")})});
  sql.apply({saved(2, 2, "F", {rich_text("BODY", "b", "<p>b"), rich_text("Logo", "", "<img>")}),
             saved(3, 3, "F", {rich_text("Body", "c", "<p>c")})});
  sql.apply({saved(4, 4, "F", {texts("Body", {"d"})}), deleted(3, 5, "F")});
  CHECK(sql.select("body, body__mime, logo, logo__mime", "f") == Table{{R"(["1"])", kNull, kNull, kNull},
                                                                       {R"(["b"])", "<p>b", kNull, "<img>"},
                                                                       Cells(4),
                                                                       {R"(["d"])", kNull, kNull, kNull}});
  CHECK(sql->column("SELECT mime_column_name FROM _notestream_columns ORDER BY item") ==
        Cells{"body__mime", "logo__mime"});
}

SQL_TEST_CASE("MIME columns cannot make a row too wide") {
  const std::string inline_text(23, 'x');
  std::vector<Item> plain;
  std::vector<Item> rich{text("First", inline_text)};
  for (int i = 0; i < 1000; ++i) {
    plain.push_back(text(fmt::format("T{}", i), inline_text));
    rich.push_back(rich_text(plain.back().name(), inline_text, inline_text));
  }
  sql.apply({saved(1, 1, "Late", plain)});
  for (const int version : {2, 3})
    sql.apply({saved(1, version, "Late", rich), saved(2, version, "New", rich)});
  CHECK(sql->cell(
            "SELECT count(*) FROM _notestream_columns WHERE form = 'New' AND mime_table_name = table_name") ==
        "1000");
  const Cell table =
      sql->cell("SELECT mime_table_name FROM _notestream_columns WHERE form = 'Late' AND item = 'T0'");
  CHECK(sql.select("t0__mime", table.value_or("")) == Table{{inline_text}});
}

SQL_TEST_CASE("Attachments arrive byte for byte, and follow their document") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kDelete, OnDelete::kKeep);
  sql.apply({});
  CHECK(files(sql).empty());
  const std::string binary("\0\xFF'\\", 4);
  const std::string large = std::string(5'000'000, 'x') + binary;
  const Event first = with_file("a", binary, with_file("b", large, with_file("c", "", saved(1, 1, "A"))));
  sql.apply({first, first});
  CHECK((files(sql) == Table{{"a", binary}, {"b", large}, {"c", ""}}));
  CHECK(sql->rows("SELECT _unid, size, sha256, unavailable FROM _attachments WHERE name = 'a'") ==
        Table{{unid(1), "4", "digest of a", kNull}});

  sql.apply({moved_from("A", with_file("a", "new", saved(1, 2, "B")))});
  sql.apply({first});
  CHECK(files(sql) == Table{{"a", "new"}});
  sql.apply({moved_from("A", deleted(1, 3, "B"))});
  sql.apply({first});
  CHECK(files(sql) == (sql.on_delete == OnDelete::kKeep ? Table{{"a", "new"}} : Table{}));
}

SQL_TEST_CASE("A large batch removes the attachments that its documents have lost") {
  const int stored = GENERATE(10, 1500);
  Events with;
  Events without;
  with.reserve(stored);
  for (int i = 0; i < stored; ++i) with.push_back(with_file("a", "x", saved(i, 1, "F")));
  for (int i = 5; i < 1005; ++i) without.push_back(saved(i, 2, "F"));
  for (const Events& events : {with, without, with}) sql.apply(events);
  CHECK(files(sql).size() == (stored == 10 ? 5 : 500));
}

SQL_TEST_CASE("What is unavailable is marked until it is there, and is not counted again") {
  Item readers = encrypted("Readers");
  readers.set_readers(true);
  Event locked = with_file("a", "", saved(1, 1, "F", {encrypted("Salary"), readers}));
  locked.mutable_document()->mutable_attachments(0)->set_unavailable(v1::EXTERNAL);
  Event unknown = saved(2, 2, "F", {number("Salary", 1)});
  unknown.mutable_document()->set_readers_unknown(true);
  CHECK(sql.apply({locked, unknown}).tally.counts().empty());
  CHECK(sql.select("salary, _readers", "f") == Table{{kNull, "[]"}, {"1", "[]"}});
  CHECK(sql->rows("SELECT _unid, item, reason FROM _unavailable_items ORDER BY _position") ==
        Table{{unid(1), "Salary", "encrypted"}, {unid(1), "Readers", "encrypted"}});
  CHECK(sql.select("unavailable, content", "_attachments") == Table{{"external", kNull}});
  sql.apply({saved(1, 3, "F", {number("Salary", 2)})});
  CHECK(sql.select("item", "_unavailable_items").empty());
}

SQL_TEST_CASE("What is too large for the database is marked and counted") {
  sql.apply({});
  const auto database = sinks::open_database(sql->url(), sql->source());
  sinks::Limits limits = database->limits();
  limits.value_bytes = 5;
  sinks::Batch batch(limits, OnDelete::kNull);
  Event event = with_file("b", "123456",
                          with_file("a", "12345", saved(1, 1, "F", {rich_text("Body", "b", "<p>b</p>")})));
  batch.add(event);
  sinks::Catalog catalog(*database);
  database->begin();
  sinks::write_batch(*database, catalog, batch, OnDelete::kNull);
  database->commit();
  CHECK(sql->rows("SELECT size, unavailable, content FROM _attachments ORDER BY name") ==
        Table{{"5", kNull, "12345"}, {"6", "too_large", kNull}});
  CHECK(sql.select("item, reason", "_unavailable_items") == Table{{"Body", "too_large"}});
  CHECK(batch.counts().tally.counts() ==
        Tally::Counts{{"attachments_too_large", 1}, {"rich_texts_too_large", 1}});
}

SQL_TEST_CASE("_documents has each document once, under a user's view and through a widening") {
  sql.on_delete = GENERATE(OnDelete::kNull, OnDelete::kKeep);
  sql.apply({});
  sql->rows("CREATE VIEW mine AS SELECT * FROM _documents");
  CHECK(sql.select("*", "mine").empty());
  Event response = saved(2, 2, "It's a reply");
  response.mutable_document()->set_parent_unid(unid(1));
  sql.apply({saved(1, 1, "Draft", {number("N", 1)}), response, saved(3, 3, "Final")});
  sql.apply({moved_from("Draft", saved(1, 4, "Final")),
             moved_from("Final", saved(3, 5, "Draft", {text("N", "x")}))});
  sql.apply({moved_from("Final", deleted(3, 6, "Draft"))});
  CHECK(sql.select("*", "mine") ==
        Table{{unid(1), "Final", "document", "final", kNull, kCreatedAt, kModifiedAt, kNull},
              {unid(2), "It's a reply", "document", "it_s_a_reply", unid(1), kCreatedAt, kModifiedAt, kNull},
              {unid(3), "Draft", "document", "draft", kNull, kCreatedAt, kModifiedAt, kDeletedAt}});
  CHECK(sql->cell("SELECT p.form FROM _documents r JOIN _documents p ON p._unid = r._parent_unid") ==
        "Final");
}

SQL_TEST_CASE("S09 a conflict stays apart from its winner until it is resolved") {
  Event conflict = saved(2, 2, "Memo", {text("T", "loser")});
  conflict.mutable_document()->mutable_place()->set_kind(Place::CONFLICT);
  conflict.mutable_document()->set_parent_unid(unid(1));
  sql.apply({saved(1, 1, "Memo", {text("T", "winner")}), conflict});
  CHECK(sql.select("t", "memo") == Table{{"winner"}});
  CHECK(sql.select("kind, _parent_unid", "_documents") == Table{{"document", kNull}, {"conflict", unid(1)}});

  Event resolved = saved(2, 3, "Memo", {text("T", "loser")});
  *resolved.add_former_places() = conflict.document().place();
  sql.apply({resolved});
  CHECK(sql.select("t", "memo") == Table{{"winner"}, {"loser"}});
  CHECK(sql.select("t, _deleted_at", "memo__conflict") == Table{{kNull, kModifiedAt}});
  CHECK(sql.select("table_name", "_documents") == Table{{"memo"}, {"memo"}});
}

}  // namespace
}  // namespace notestream::testing
