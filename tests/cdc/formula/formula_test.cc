#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "base/error.h"
#include "cdc/formula/functions.h"
#include "proto/text.h"
#include "tests/support/environment.h"

namespace notestream::formula {
namespace {

using Verdict = Selection::Verdict;
using Table = std::initializer_list<std::pair<const char*, const char*>>;

Instant at(std::string_view iso) { return parse_typed_instant(iso).value(); }

Document order() {
  Document document;
  const auto add = [&document](const char* name, Item::Type type, bool summary = true) -> Item& {
    Item& item = *document.add_items();
    item.set_name(name);
    item.set_type(type);
    item.set_summary(summary);
    return item;
  };
  add("Form", Item::TEXT).add_texts("Order");
  add("FORM", Item::TEXT).add_texts("Second");
  add("Größe", Item::NUMBER).add_numbers(42);
  add("Hidden", Item::TEXT, false).add_texts("x");
  add("Body", Item::RICH_TEXT).add_texts("x");
  add("Sent", Item::TIME).add_times("2023-12-31T23:30:00.00Z");
  add("Zero", Item::TIME).add_times("");
  add("Empty", Item::NUMBER_LIST);
  add("Broken", Item::ERROR);
  add("$REF", Item::REFERENCE).add_texts("00AA");
  v1::TimeRange& stay = *add("Stay", Item::TIME_LIST).add_time_ranges();
  stay.set_start("2024-01-01");
  stay.set_end("2024-01-05");
  document.set_unid("00BB");
  Attachment& file = *document.add_attachments();
  file.set_name("offer.pdf");
  file.set_size(700);
  return document;
}

// The elements, joined by |.
std::string value_of(std::string_view formula, const Options& options = {}) {
  const Document document = order();
  Evaluator evaluator(formula, options);
  const Value value = evaluator.run(document, at("2024-05-20T23:00:00Z"));
  std::string out = value.is_error() ? "error" : "";
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (i > 0) out += '|';
    if (value.is(Type::kText)) out += value.text(i);
    if (value.is(Type::kNumber)) append_number(out, value.number(i));
    if (value.is(Type::kTime)) value.time(i).append_to(out);
  }
  return out;
}

void check_values(Table table, const Options& options = {}) {
  for (const auto& [formula, expected] : table) {
    INFO(formula);
    CHECK(value_of(formula, options) == expected);
  }
}

std::string repeated(std::string_view text, int times) {
  std::string out;
  for (int i = 0; i < times; ++i) out += text;
  return out;
}

TEST_CASE("a formula sees summary items and attachments") {
  check_values({
      {"form", "Order"},
      {"GRÖßE", "42"},
      {"Hidden + Body + Zero + Empty", ""},
      {"Broken", "error"},
      {"@IsAvailable(Hidden) : @IsAvailable(Body) : @IsAvailable(Empty) : @IsAvailable($file)", "0|0|1|1"},
      {"Stay", "2024-01-01|2024-01-05"},
      {"@Text($Ref) : @Text(@DocumentUniqueID)", "00AA|00BB"},
      {"@IsResponseDoc : @Attachments : @AttachmentLengths", "1|1|700"},
      {"@AttachmentNames", "offer.pdf"},
      {"@Created", "error"},
  });
}

TEST_CASE("formula functions of text") {
  check_values({
      {"@Right({Kraków}; 2) : @Right({a.b.c}; {.}) : @Right({a}; {x}) : @Right({ab}; 9)", "ów|b.c||ab"},
      {"@LeftBack({a.b.c}; {.}) : @RightBack({a.b.c}; {.}) : @LeftBack({abcd}; 1) : @RightBack({abcd}; 1)",
       "a.b|c|abc|bcd"},
      {"t := {Head Office}; @Middle(t; 3; 3) : @Middle(t; 3; -2) : @Middle(t; { }; 2) : @Middle(t; {e}; "
       "{ff})",
       "d O|ea|Of|ad O"},
      {"t := {a,,c}; @Word(t; {,}; 1) : @Word(t; {,}; 2) : @Word(t; {,}; 4) : @Word(t; {,}; -1) : @Word(t; "
       "{,}; -4)",
       "a|||c|"},
      {"@ProperCase({éAST wing}) : @UpperCase({отчёт})", "Éast Wing|ОТЧЁТ"},
      {R"("a\?" : {a\?})", R"(a?|a\?)"},
      {"@ReplaceSubstring({a-b-c}; {-}:{c}; {c}:{+})", "a+b++"},
      {"@Repeat({ab}; 3; 5) + @Char(33) + @NewLine", "ababa!\n"},
      {"@Text(0.1 + 0.2) : @Text(2.5; {f2}) : @Text(1e6) : @Text(0 * (-1))", "0.3|2.50|1000000|0"},
      {"@Text(Sent) : @Text(Sent; {S0}) : @Text(Sent; {T1S1})", "12/31/2023 11:30:00 PM|12/31/2023|11:30 PM"},
      {"n := {CN=Desk/OU=A/OU=B/O=Acme@Mail}; @Name([cn]; n) : @Name([OU1]; n) : @Name([O]; n) : "
       "@Name([Abbreviate]; n)",
       "Desk|B|Acme|Desk/A/B/Acme@Mail"},
      {"@Name([Canonicalize]; {Desk/East/Acme/US} : {Admins} : {})", "CN=Desk/OU=East/O=Acme/C=US|Admins|"},
      {R"(@Matches("INV-12"; "inv-+{0-9}") : @Matches("a"; "{A-Z}") : @Matches("é"; "?") : @Matches("b"; "+{!A-Z}"))",
       "1|0|1|1"},
      {R"(@Matches("ab"; "x*|a*") : @Matches("ab"; "a*&!*b") : @Matches("a"; "a\\*") : @Matches("a*"; "a\\*"))",
       "1|0|0|1"},
      {"@Like({abc}; {a_c}) : @Like({abc}; {A%}) : @Like({5%}; {5/%}; {/}) : @Like({55}; {5/%}; {/})",
       "1|0|1|0"},
  });
}

TEST_CASE("formula functions of lists and numbers") {
  check_values({
      {"@Explode({a, b;c}) : @Explode({x--y}; {-}; @True)", "a|b|c|x||y"},
      {"@Replace({a}:{b}:{c}; {c}:{a}; {z})", "|b|z"},
      {"@Keywords({late (paid) order.}; {order}:{aid}:{paid})", "order|paid"},
      {"@Keywords({unpaid}; {paid}:{due}; {})", "paid"},
      {"@Unique(2:1:2)", "2|1"},
      {"@Sum(1:2; 3) : @Min(4:2:9) : @Max(1:9; 5) : @Abs(-2) : @Modulo(-7; 3)", "6|2|5|9|2|-1"},
      {"@Round(2.5) : @Round(0.26; 0.1) : @Round(1250; 100) : @Power(2; 3) : @Sign(-4) : @Sqrt(9)",
       "3|0.3|1300|8|-1|3"},
      {"@Modulo(1; 0)", "error"},
      {"(1:2)[3]", "error"},
      {"1:{a}", "error"},
      {"@TextToNumber(Missing)", ""},
      {"@IsText(Form) : @IsNumber(Form) : @IsTime(Sent) : @IsNull(Missing) : @IsNumber(1/0)", "1|0|1|1|0"},
  });
}

TEST_CASE("formula control and errors") {
  check_values({
      {"@If(@Yes; @Return(7); 0); SELECT 8", "7"},
      {"@IsError(@Return(@No)) | @All", "0"},
      {"@Do(1; 2) : @Select(9; 3; 4) : @IfError(1/0; 5)", "2|4|5"},
      {"n := 0; @For(i := 1; i <= 4; i := i + 1; n := n + i); n", "10"},
      {"n := 0; @While(n < 3; @Set({n}; n + 1)); @DoWhile(n := n * 2; @False); n", "6"},
      {"@Year(Missing) = 2024 | Missing = {}", "1"},
      {"@Error | @False", "error"},
      {"@False & @Error", "0"},
      {"!Missing", "1"},
      {"!Form", "error"},
  });
  CHECK(Selection("Form", {}).evaluate(order(), {}) == Verdict::kError);
}

TEST_CASE("formula comparisons heed case unless told otherwise") {
  const char* formula = "({é} = {É}) : ({a} < {A}) : ({A} < {b}) : @Contains({a}; {A})";
  CHECK(value_of(formula) == "0|1|1|0");
  CHECK(value_of(formula, {.ignore_case = true}) == "1|0|1|0");
}

TEST_CASE("formula dates follow the time zone") {
  check_values(
      {
          {"[2024-03-05] : [3/5/24] : [5.3.2024]", "2024-03-05|2024-03-05|2024-03-05"},
          {"[2024-07-01 12:00] : [7/1/2024 12:00 AM EST] : [2024-07-01T12:00:00+05:30]",
           "2024-07-01T10:00:00.00Z|2024-07-01T05:00:00.00Z|2024-07-01T06:30:00.00Z"},
          {"@Yesterday : [Today] : @Tomorrow : [12/24]", "2024-05-20|2024-05-21|2024-05-22|2024-12-24"},
          {"@Year(Sent) : @Weekday(Sent) : @Hour(Sent) : @Minute(Sent) : @Hour(@Today)", "2024|2|0|30|-1"},
          {"(Sent > [2024-01-01]) : (Sent < [1:00]) : ([2024-04-01] - [2024-03-31])", "1|1|86400"},
          {"t := [2024-03-30 12:00]; @Hour(@Adjust(t; 0;0;1;0;0;0) : @Adjust(t; 0;0;1;0;0;0; [InLocalTime]))",
           "13|12"},
          {"@Adjust([2024-01-31]; 0;1;0;0;0;0)", "2024-02-29"},
          {"@Adjust(Sent; 1e9;0;0;0;0;0)", "error"},
          {"@Date(2023; 2; 29)", ""},
          {"@Time(Sent) : @Time(1; 2; 3)", "00:30:00.00|01:02:03.00"},
      },
      {.time_zone = "europe/berlin"});
  CHECK_THROWS_WITH(Selection("@All", {.time_zone = "Berlin"}),
                    Catch::Contains("unknown time zone 'Berlin'"));
}

TEST_CASE("a date in a formula that could be read two ways is warned of") {
  const auto warnings = [](const char* formula) { return Evaluator(formula, {}).tree().warnings; };
  CHECK_THAT(warnings("A > [3/5/2024]").at(0), Catch::Contains("3/5/2024 is read as month/day/year"));
  CHECK_THAT(warnings("A > @TextToTime({3.5.2024})").at(0), Catch::Contains("day.month.year"));
  CHECK(warnings("A > [3/13/2024] : [3/3/2024] : [2024-03-05]").empty());
}

TEST_CASE("a formula tells when the clock matters") {
  // Within a day, and across midnight in Tokyo.
  const auto matters = [](const char* formula) {
    const Selection selection(formula, {.time_zone = "Asia/Tokyo"});
    return std::pair(selection.clock_matters(at("2024-05-20T01:00:00Z"), at("2024-05-20T14:00:00Z")),
                     selection.clock_matters(at("2024-05-20T14:00:00Z"), at("2024-05-20T16:00:00Z")));
  };
  CHECK(matters("A > [2024-01-01] & A < @TextToTime({2025-01-01})") == std::pair(false, false));
  for (const char* daily :
       {"A > @Today", "A > [12/24]", "A = @Year(@Now)", "A > @TextToTime({today})", "A > @TextToTime(B)"}) {
    CHECK(matters(daily) == std::pair(false, true));
  }
  CHECK(matters("A > @Now") == std::pair(true, true));
}

TEST_CASE("a formula tells which responses it selects") {
  CHECK(Selection("@All", {}).responses() == Selection::Responses::kNone);
  CHECK(Selection("SELECT (A = 1 & B = 2 | @AllChildren)", {}).responses() ==
        Selection::Responses::kChildren);
  Selection selection("SELECT Form = {Topic} | @AllDescendants", {});
  CHECK(selection.responses() == Selection::Responses::kDescendants);
  CHECK(selection.evaluate(order(), {}) == Verdict::kNotSelected);
}

TEST_CASE("a formula works as it is pasted") {
  CHECK(value_of("\uFEFFrem {x};\r\nselect\u00A0FORM = \"Order\" & @length(\"a\r\nb\") = 3;\r\n") == "1");
}

TEST_CASE("a wrong formula is refused with its place and cause") {
  for (const auto& [formula, message] :
       Table{{"REM {é};\r\nGröße = = 1\r\n",
              "selection formula, line 2, column 9: expected a value: Größe = >>>= 1"},
             {"A = @dblookup(1)", "column 5: @dblookup needs the Notes client"},
             {"@Command([FileSave])", "@Command needs"},
             {"@DDEInitiate(1)", "@DDEInitiate needs"},
             {"@If(1; 1; @Soundex(A))", "@Soundex is not a supported"},
             {"FIELD A := 1", "FIELD writes"},
             {"@Left(A)", "@Left takes 2 arguments, not 1"},
             {"@If(1; 2; 3; 4)", "odd number"},
             {"@Date(1; 2)", "1 or 3 or 6"},
             {"@Name([Phrase]; A)", "column 7: @Name supports only"},
             {"@Text(A; {C})", "@Text supports only"},
             {"Form = “Order”", "“ is a typographic quote"},
             {"Form = \"Order”", "” is a typographic quote"},
             {"Form = 'Order'", "double quotes"},
             {"A == 1", "instead of =="},
             {"A = 1 and B = 2", "& for AND"},
             {"A = \"x", "never closed"},
             {"(A = 1", "formula ends"},
             {"A = [31/12/2024]", "not a date"},
             {"A = \"\xE9\"", "not UTF-8"},
             {" REM {x}", "no condition"},
             {"SELECT 1; SELECT 0", "second SELECT"},
             {"1e999", "out of range"},
             {"A | @AllChildren & B", "can only end"},
             {"!(A | @AllDescendants)", "can only end"}}) {
    INFO(formula);
    CHECK_THROWS_AS(Selection(formula, {}), UsageError);
    CHECK_THROWS_WITH(Selection(formula, {}), Catch::Contains(message) && !Catch::Contains("\n"));
  }
}

TEST_CASE("no formula passes the limits") {
  for (const char* opening : {"(", "!", "-", "a:=", "@Abs(", "a[", "1:-"}) {
    CHECK_THROWS_WITH(Selection(repeated(opening, 40'000), {}), Catch::Contains("nested more than 100"));
  }
  CHECK_THROWS_WITH(Selection(std::string(kMostFormulaBytes + 1, ' '), {}), Catch::Contains("limit"));
  CHECK(value_of(repeated("A=1|", 50'000) + "@All") == "1");
  CHECK(value_of(repeated("1+", 100'000) + "1") == "100001");
  check_values({
      {"@IsError(@While(1; 1))", "error"},
      {"t := {x}; @While(1; t := t + t)", "error"},
      {"n := 1:2; @While(1; n := n ** n)", "error"},
      {"@Repeat({abcdefgh}; 1e18)", "error"},
      {"n := @Explode(@Repeat({a }; 50000)); n *= n + {b}", "error"},
      {"@Matches(@Repeat({a}; 500); @Repeat({*a}; 100) + {b})", "0"},
  });
}

TEST_CASE("formula lists and patterns obey their laws on random text") {
  std::mt19937 random(7);
  const auto text = [&random] {
    std::string out;
    for (auto n = random() % 5; n > 0; --n) out += std::array{"a", "b", "é", "東"}[random() % 4];
    return out;
  };
  for (int round = 0; round < 200; ++round) {
    const std::string a = text();
    const std::string b = text();
    const std::string given = fmt::format("a := {{{}}}; b := {{{}}}; n := {};", a, b, random() % 6);
    INFO(given);
    CHECK(value_of(given + "@Left(a; n) + @RightBack(a; n)") == a);
    CHECK(value_of(given + "@Matches(a; {*} + b + {*})") == (a.find(b) != std::string::npos ? "1" : "0"));
    CHECK(value_of(given + "@Like(a; b + {%})") == (a.starts_with(b) ? "1" : "0"));
    CHECK(value_of(given + "@Explode(@Implode(a:b; {,}); {,}; 1)") == a + "|" + b);
    CHECK(value_of(given + "(a < b) + (a = b) + (a > b)") == "1");
  }
}

TEST_CASE("the manual lists every formula function") {
  const std::string manual = testing::read_file(testing::source_folder() / "docs/formulas.md");
  for (const auto group : kFunctionGroups) {
    for (const Function& function : group()) {
      INFO(function.name);
      CHECK(manual.find(fmt::format("`{}`", function.name)) != std::string::npos);
    }
  }
}

}  // namespace
}  // namespace notestream::formula
