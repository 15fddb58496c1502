// Listing, completeness, the cursor and bad input.
#include <fmt/core.h>
#include <simdjson.h>

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <sstream>

#include "cdc/sources/dxl/repeats.h"
#include "tests/cdc/dxl/scanning.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream input(text);
  for (std::string part; std::getline(input, part, separator);) parts.push_back(part);
  return parts;
}

std::string repeat(std::string_view text, std::size_t count) {
  std::string result;
  for (std::size_t i = 0; i < count; ++i) result += text;
  return result;
}

void write_samples(const std::filesystem::path& path, std::initializer_list<int> numbers,
                   const DxlHeader& header = {}, std::uint32_t revision = 0) {
  DxlWriter writer(path, header);
  for (const int number : numbers) writer.add(SampleDocuments().make(number, revision));
  writer.finish();
}

// The error's message, after checking that it is one line and that nothing was listed.
std::string refusal(const std::filesystem::path& location) {
  DxlScan scan;
  try {
    scan.run(location);
  } catch (const Error& error) {
    CHECK(scan.notes.empty());
    CHECK_THAT(error.what(), !Contains("\n") && Contains(location.string()));
    return error.what();
  }
  return "accepted";
}

std::string refusal_of_text(std::string_view content) {
  const TempFolder folder;
  write_file(folder / "bad.xml", content);
  return refusal(folder / "bad.xml");
}

TEST_CASE("every export in the corpus gives its expected counts", "[dxl]") {
  const auto folder = corpus("dxl");
  if (!folder) return;
  const std::vector<std::string> rows = split(read_file(*folder / "EXPECTED.tsv"), '\n');
  REQUIRE(rows.size() > 40);
  simdjson::dom::parser json;
  for (const std::string& row : std::span(rows).subspan(1)) {
    const std::vector<std::string> cells = split(row, '\t');
    INFO(cells[0]);
    const DxlScan scan = scan_dxl(*folder / cells[0]);
    const Tally& tally = scan.result.tally;
    CHECK(scan.documents.size() + tally["repeated_unids"] == std::stoul(cells[1]));
    CHECK(scan.documents.size() - tally["documents_without_unid"] == std::stoul(cells[3]));
    CHECK(tally["invalid_values"] == 0);
    if (tally["repeated_unids"] > 0) continue;

    std::map<std::string, std::uint64_t> forms;
    std::size_t items = 0;
    std::size_t files = 0;
    for (const Document& document : scan.documents) {
      ++forms[document.place().form()];
      items += document.items_size();
      files += document.attachments_size();
      CHECK(std::ranges::count(document.items(), Item::ERROR, &Item::type) == 0);
    }
    std::map<std::string, std::uint64_t> expected_forms;
    for (const auto [form, count] : json.parse(cells[2]).get_object()) {
      expected_forms[std::string(form)] = count.get_uint64();
    }
    CHECK(forms == expected_forms);
    CHECK(files == json.parse(cells[5]).get_array().size());
    if (scan.documents.empty()) continue;

    // The expected count leaves out the items that the exporter moves elsewhere.
    const std::string xml = read_file(*folder / cells[0]);
    std::size_t moved = 0;
    for (const Document& document : scan.documents) {
      for (const char* name : {"Form", "$UpdatedBy", "$Revisions"})
        moved += find_item(document, name) ? 1 : 0;
    }
    for (const std::string& tag : split(xml, '<')) {
      for (const char* name : {"Form", "$UpdatedBy", "$Revisions"}) {
        if (tag.starts_with(fmt::format("item name='{}'", name))) --moved;
      }
    }
    CHECK(items + files - moved == std::stoul(cells[4]));
  }
}

TEST_CASE("an export is complete only when it proves so or the user says so", "[dxl]") {
  const TempFolder folder;
  const auto path = folder / "a.dxl";
  write_samples(path, {1, 2});
  CHECK_THAT(scan_dxl(path).result.incomplete, Contains("no numberofdocuments") && Contains("--complete"));
  CHECK(scan_dxl(path, true).result.incomplete.empty());
  write_samples(path, {1, 2, 1}, {.number_of_documents = 3});
  CHECK_THAT(scan_dxl(path).result.incomplete, Contains("says 3 but the export has 2"));
  write_samples(path, {1, 2, 1}, {.number_of_documents = 2});
  CHECK(scan_dxl(path).result.incomplete.empty());
  write_samples(path, {}, {.number_of_documents = 0});
  CHECK(scan_dxl(path).result.incomplete.empty());
  CHECK(scan_dxl(path).result.listed_all);

  const DxlScan with_profile = scan_dxl_text(
      "<database><databaseinfo numberofdocuments='1'/><profiledocument name='p'/><document/></database>");
  CHECK(with_profile.documents.size() == 2);
  CHECK(with_profile.result.incomplete.empty());
}

TEST_CASE("a folder is one export, read in sorted order", "[dxl]") {
  const TempFolder folder;
  std::filesystem::create_directory(folder / "b");
  write_samples(folder / "b/later.XML", {2, 3}, {.replica_id = "", .number_of_documents = 3}, 1);
  write_samples(folder / "a.dxl", {1, 2}, {.replica_id = "c125000000000001", .number_of_documents = 3});
  write_file(folder / "notes.txt", "not XML");
  write_file(folder / "._a.dxl", "not XML");
  const DxlScan scan = scan_dxl(folder.path());
  CHECK(scan.database.replica_id == "C125000000000001");
  REQUIRE(scan.documents.size() == 3);
  CHECK(scan.documents[1].DebugString() == SampleDocuments().make(2, 1).DebugString());
  CHECK(scan.result.tally["repeated_unids"] == 1);
  CHECK(scan.result.incomplete.empty());

  write_samples(folder / "c.dxl", {}, {.number_of_documents = 4});
  CHECK_THAT(scan_dxl(folder.path()).result.incomplete, Contains("disagree"));
  write_file(folder / "c.dxl", "<database><document>");
  CHECK_THAT(refusal(folder.path()), Contains("c.dxl, line 1: the file is cut short"));
  write_samples(folder / "c.dxl", {4}, {.replica_id = "C125000000000002"});
  CHECK_THAT(refusal(folder.path()), Contains("different databases"));
}

TEST_CASE("the cursor skips an export until it or --complete changes", "[dxl]") {
  const TempFolder folder;
  const auto path = folder / "a.dxl";
  write_samples(path, {1, 2});
  const std::string cursor = scan_dxl(path).result.cursor;
  const auto rescan = [&](bool complete) {
    const auto source =
        cdc::make_dxl_source({.location = path, .scratch = folder.path(), .complete = complete});
    DxlScan scan;
    Task task;
    source->open();
    scan.result = source->scan({.cursor = cursor}, scan, task);
    CHECK(task.done() == task.total());
    return scan;
  };
  const DxlScan same = rescan(false);
  CHECK(same.notes.empty());
  CHECK_FALSE(same.result.listed_all);
  CHECK(same.result.cursor == cursor);
  CHECK(rescan(true).notes.size() == 2);
  write_samples(path, {1, 2}, {}, 1);
  CHECK(rescan(false).notes.size() == 2);
}

TEST_CASE("a scan ends with nothing listed on a stop or a swapped database", "[dxl]") {
  const TempFolder folder;
  write_samples(folder / "a.dxl", {1});
  const auto source = cdc::make_dxl_source({.location = folder / "a.dxl", .scratch = folder.path()});
  source->open();
  DxlScan scan;
  std::stop_source stop;
  Task task(stop.get_token());
  SECTION("stop") {
    stop.request_stop();
    CHECK_THROWS_AS(source->scan({}, scan, task), Stopped);
  }
  SECTION("swap") {
    write_samples(folder / "a.dxl", {1}, {.replica_id = "C125000000000002"});
    CHECK_THROWS_AS(source->scan({}, scan, task), TransientError);
  }
  CHECK(scan.notes.empty());
}

TEST_CASE("a document without a UNID is keyed by its content", "[dxl]") {
  const DxlScan both = scan_dxl_text("<database><document form='A'/><document form='B'/></database>");
  const DxlScan one = scan_dxl_text("<document form='B'>\n<noteinfo unid='12'/></document>");
  CHECK(both.result.tally["documents_without_unid"] == 2);
  CHECK(both.documents.at(0).unid() != both.documents.at(1).unid());
  CHECK(one.documents.at(0).unid() == both.documents.at(1).unid());
}

TEST_CASE("repeats are found among more UNIDs than stay in memory", "[dxl]") {
  const TempFolder scratch;
  dxl::RepeatFinder finder(scratch.path());
  const SampleDocuments samples;
  std::mt19937 random(Catch::rngSeed());
  std::vector<std::size_t> last_positions(200'000);
  std::vector<std::size_t> numbers(400'000);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = random() % last_positions.size();
    last_positions[numbers[i]] = i;
    finder.add(samples.unid(numbers[i]));
  }
  std::vector<bool> expected(numbers.size(), true);
  for (const std::size_t number : numbers) expected[last_positions[number]] = false;
  CHECK((finder.superseded(Task()) == expected));
}

TEST_CASE("an export cut short anywhere delivers nothing", "[dxl]") {
  const TempFolder folder;
  write_samples(folder / "a.dxl", {1, 2, 3});
  const std::string whole = read_file(folder / "a.dxl");
  for (std::size_t size = 1; size < whole.size() - 1; size += 211) {
    CHECK_THAT(refusal_of_text(whole.substr(0, size)), Contains(size < 200 ? "line" : "cut short"));
  }
}

TEST_CASE("bad input is refused with its cause", "[dxl]") {
  const TempFolder folder;
  CHECK_THAT(refusal(folder / "absent.dxl"), Contains("No such file"));
  CHECK_THAT(refusal(folder.path()), Contains("no .dxl or .xml file"));
  const std::map<std::string, std::string> causes{
      {"", "is empty"},
      {"name,city\n", "not a DXL export"},
      {"<html><body/></html>", "root element is <html>"},
      {"<note><to/></note>", "not a DXL export"},
      {"<document xmlns='urn:other'/>", "not a DXL export"},
      {"<database replicaid='none'/>", "replicaid"},
      {"<database><document/>\n<document></item></database>", "line 2, column 13: malformed XML"},
      {"<document/><document/>", "malformed XML"},
      {"<document form='\xFC'/>", "invalid token"},
      {"<document><item name='a'>bare</item></document>", "outside a value element"},
      {"<?xml version='1.0' encoding='no-such'?><document/>", "save the file as UTF-8"},
      {"<!DOCTYPE document [<!ENTITY a 'b'>]><document/>", "entity 'a'"},
      {"<!DOCTYPE document SYSTEM 'absent.dtd'><document>&nbsp;</document>", "entity 'nbsp'"},
  };
  for (const auto& [content, cause] : causes) CHECK_THAT(refusal_of_text(content), Contains(cause));
}

TEST_CASE("a file that is parsed ahead gives its first fault, with the line", "[dxl]") {
  const std::string sound = repeat("<document><item name='a'><text>b</text></item></document>\n", 30'000);
  const std::string bare = "<document><item name='a'>bare</item></document>\n";
  CHECK_THAT(refusal_of_text("<database>" + sound + bare + "</wrong>"), Contains("line 30001: item 'a'"));
  CHECK_THAT(refusal_of_text("<database>\n" + bare + sound + "</wrong>"), Contains("line 2: item 'a'"));
  CHECK_THAT(refusal_of_text("<database>" + sound + "</wrong>"), Contains("line 30001, column 3: malformed"));
  CHECK_THAT(refusal_of_text("<database>" + sound), Contains("cut short"));
}

TEST_CASE("input past a limit is refused", "[dxl]") {
  CHECK_THAT(refusal_of_text("<document>" + repeat("<a>", 300)), Contains("256 deep"));
  CHECK_THAT(refusal_of_text("<document><!--" + repeat("a", 9'000'000)), Contains("8 MB"));
  CHECK_THAT(refusal_of_text("<document>" + repeat("<item/>", 300'000)), Contains("64 MB"));
}

}  // namespace
}  // namespace notestream::testing
