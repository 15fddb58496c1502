#include "cdc/notes/designs.h"

#include <simdjson.h>

#include <catch2/catch.hpp>
#include <set>

#include "cdc/sources/nsf/item_reader.h"
#include "proto/text.h"
#include "tests/cdc/nsf/listing.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;
using cdc::FormDesign;
using Names = std::vector<std::string>;

std::vector<FormDesign> designs_of(const fs::path& path) {
  const auto source = cdc::make_source({.location = path});
  Task task;
  source->open();
  return source->designs(task).value_or(std::vector<FormDesign>());
}

std::string fields_text(const FormDesign& form) {
  std::string text;
  for (const auto& field : form.fields)
    text += fmt::format("{}:{} ", field.name, Item::Type_Name(field.type));
  return text;
}

const FormDesign* form_named(const std::vector<FormDesign>& forms, std::string_view wanted) {
  for (const FormDesign& form : forms) {
    if (std::ranges::any_of(form.names, [&](const auto& name) { return same_name(name, wanted); }))
      return &form;
  }
  return nullptr;
}

Item::Type single(Item::Type type) {
  if (type == Item::TEXT_LIST) return Item::TEXT;
  if (type == Item::NUMBER_LIST) return Item::NUMBER;
  return type == Item::TIME_LIST ? Item::TIME : type;
}

// Counts each item of a form once, however many documents have it.
struct Agreement {
  void add(const fs::path& path) {
    const std::vector<FormDesign> forms = designs_of(path);
    std::set<std::pair<const FormDesign*, std::string>> seen;
    for (const auto& [unid, document] : NsfListing(path).documents) {
      const FormDesign* form = form_named(forms, document.place().form());
      if (form == nullptr) continue;
      for (const Item& item : document.items()) {
        if (item.name().starts_with('$') || same_name(item.name(), "Form")) continue;
        if (seen.emplace(form, fold_name(item.name())).second) add(*form, item);
      }
    }
  }

  void add(const FormDesign& form, const Item& item) {
    ++items;
    const auto field =
        std::ranges::find_if(form.fields, [&](const auto& f) { return same_name(f.name, item.name()); });
    if (field == form.fields.end()) return;
    ++designed;
    const bool is_empty = item.type() == Item::TEXT && item.texts(0).empty();
    if (is_empty || single(field->type) == single(item.type())) ++of_that_type;
  }

  // Designer also leaves an empty item in a form for each of its fields, which the product does not read.
  // Some stand for the fields of subforms.
  void add_placeholders(const fs::path& path) {
    constexpr unsigned kPlaceholder = 0x0100;
    const auto file = cdc::nsf::DatabaseFile::open(path);
    cdc::nsf::ItemReader reader(*file);
    cdc::nsf::Bucket bucket;
    for (std::uint32_t number = 1; number <= file->summary().count(); ++number) {
      if (!file->summary().read(number, bucket)) continue;
      for (unsigned slot = 1; slot <= bucket.slot_count(); ++slot) {
        const auto note = cdc::nsf::NoteRecord::in(bucket.slot(slot));
        if (!note || note->note_class() != 4 || note->is_deleted()) continue;
        notes::DesignNote design;
        std::set<std::string> left;
        reader.read(*note, [&](const cdc::nsf::StoredItem& item) {
          design.add_stored(item.name, item.type, item.value);
          if ((item.flags & kPlaceholder) != 0) left.insert(fold_name(item.name));
        });
        for (const auto& part : design.parts) placeholders_found += left.erase(fold_name(part.name));
        placeholders_missed += left.size();
      }
    }
  }

  std::size_t placeholders_found = 0;
  std::size_t placeholders_missed = 0;
  double items = 0;
  double designed = 0;
  double of_that_type = 0;
};

TEST_CASE("designs: the items of real documents are largely fields of their forms, of the same type") {
  const auto folder = corpus("nsf");
  if (!folder) return;
  Agreement all;
  for (const auto& entry : fs::directory_iterator(*folder)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".nsf" && path.extension() != ".ntf") continue;
    try {
      all.add(path);
      all.add_placeholders(path);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::Contains("encrypted") || Catch::Contains("too old"));
    }
  }
  CHECK(all.placeholders_missed * 10 < all.placeholders_found);
  CHECK(all.items > 500);
  // Agents and earlier versions of a form leave items that no field has.
  CHECK(all.designed / all.items > 0.6);
  CHECK(all.of_that_type / all.designed > 0.95);
}

TEST_CASE("designs: a real database's forms have their titles and aliases, and its views are no forms") {
  const auto folder = corpus("nsf");
  if (!folder) return;
  const std::vector<FormDesign> forms = designs_of(*folder / "doclib-ru.ntf");
  simdjson::dom::parser parser;
  const simdjson::dom::element expected = parser.load(*folder / "expected/doclib-ru.json");
  int found = 0;
  for (const auto note : expected["design_titles"]["notes"]) {
    if (!note["title"].is_array()) continue;
    Names names;
    for (const std::string_view name : note["title"]) names.emplace_back(name);
    found += static_cast<int>(std::ranges::count(forms, names, &FormDesign::names));
  }
  CHECK(found == 4);
  CHECK(form_named(forms, "ByAuthor") == nullptr);
}

TEST_CASE("designs: real exports give their forms' fields") {
  const auto folder = corpus("dxl");
  if (!folder) return;
  const std::vector<FormDesign> forms = designs_of(*folder / "v65-names.xml");
  const FormDesign* form = form_named(forms, "namesForm");
  REQUIRE(form != nullptr);
  CHECK_THAT(fields_text(*form), Catch::Contains("article:RICH_TEXT auteur:TEXT "));
  CHECK_FALSE(designs_of(*folder / "cd-design-table-bitmap.xml").at(0).fields.empty());
  CHECK(designs_of(*folder / "cd-design-nested-table.xml").empty());  // A page.
}

TEST_CASE("designs: subforms and shared fields are resolved, in circles too, and display fields left out") {
  const TempFolder folder;
  write_file(folder / "a.dxl", R"(<database xmlns='http://www.lotus.com/dxl'>
    <form name='Sales order | SO' alias='Order'><body><richtext><par>
      <field name='Total' type='number' kind='computed'/>
      <field name='Shown' type='text' kind='computedfordisplay'/>
      <sharedfieldref name='due'/><sharedfieldref name='Clock'/></par>
      <subformref name='ADDRESS'/><subformref name='Missing'/>
      <subformref><code event='value'><formula>@If(Total > 9; "Approval"; "")</formula></code></subformref>
    </richtext></body></form>
    <subform name='Address'><field name='Lines' type='keyword' allowmultivalues='true'/>
      <field name='TOTAL' type='text'/><subformref name='Address'/></subform>
    <subform name='Approval'><field name='Remarks' type='richtext'/></subform>
    <subform name='Unused'><field name='Other' type='text'/></subform>
    <sharedfield name='Due'><field name='Due' type='datetime' allowmultivalues='true'/></sharedfield>
    <sharedfield name='Clock'><field name='Clock' type='datetime' kind='computedfordisplay'/></sharedfield>
    <note class='form'><item name='$TITLE'><text>Logo</text></item><item name='$Flags'><text>34CiQ</text></item></note>
    <document form='Order'><item name='Body'><richtext><field name='Stray'/></richtext></item></document>
    </database>)");
  const std::vector<FormDesign> forms = designs_of(folder / "a.dxl");
  REQUIRE(forms.size() == 1);
  CHECK(forms[0].names == Names{"Sales order", "SO", "Order"});
  CHECK(fields_text(forms[0]) == "Total:NUMBER Due:TIME_LIST Lines:TEXT_LIST Remarks:RICH_TEXT ");
}

}  // namespace
}  // namespace notestream::testing
