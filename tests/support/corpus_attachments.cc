#include "tests/support/corpus_attachments.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <sstream>

#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

std::string describe(simdjson::dom::element file) {
  return fmt::format("{} {} {}", std::string_view(file["name"]), std::uint64_t(file["size"]),
                     std::string_view(file["sha256"]));
}

}  // namespace

std::map<std::filesystem::path, std::multiset<std::string>> corpus_attachments() {
  std::map<std::filesystem::path, std::multiset<std::string>> expected;
  const auto root = corpus("");
  if (!root) return expected;
  simdjson::dom::parser parser;
  for (const auto& entry : std::filesystem::directory_iterator(*root / "nsf/expected")) {
    const simdjson::dom::element json = parser.load(entry.path().string());
    simdjson::dom::array files;
    if (json.at_pointer("/attachments/files").get(files) != simdjson::SUCCESS) continue;
    for (const simdjson::dom::element file : files) {
      if (std::string_view(file["on"]) != "design") {
        expected[*root / "nsf" / std::string_view(json["file"])].insert(describe(file));
      }
    }
  }
  std::istringstream rows(read_file(*root / "dxl/EXPECTED.tsv"));
  std::string row;
  std::getline(rows, row);
  while (std::getline(rows, row)) {
    row.resize(row.rfind('\t'));  // The last column is on design notes.
    const simdjson::dom::array files = parser.parse(row.substr(row.rfind('\t') + 1));
    for (const simdjson::dom::element file : files) {
      expected[*root / "dxl" / row.substr(0, row.find('\t'))].insert(describe(file));
    }
  }
  return expected;
}

}  // namespace notestream::testing
