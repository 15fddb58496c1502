#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cdc/sources/dxl/dxl_source.h"
#include "tests/support/environment.h"

namespace notestream::testing {

// Asks for every document, and keeps what it is given.
struct DxlScan : cdc::Visitor {
  bool listed(const cdc::Note& note) override {
    notes.push_back(note);
    return true;
  }
  void read(const cdc::Note& /*note*/, Document& document) override { documents.push_back(document); }
  void unreadable(const cdc::Note& /*note*/, std::string_view reason) override { throw Error("{}", reason); }

  void run(const std::filesystem::path& location, bool complete = false) {
    const TempFolder scratch;
    const auto source =
        cdc::make_dxl_source({.location = location, .scratch = scratch.path(), .complete = complete});
    Task task;
    database = source->open();
    result = source->scan({}, *this, task);
  }

  cdc::Database database;
  cdc::ScanResult result;
  std::vector<cdc::Note> notes;
  std::vector<Document> documents;
};

inline DxlScan scan_dxl(const std::filesystem::path& location, bool complete = false) {
  DxlScan scan;
  scan.run(location, complete);
  return scan;
}

inline DxlScan scan_dxl_text(std::string_view content) {
  const TempFolder folder;
  write_file(folder / "export.dxl", content);
  return scan_dxl(folder / "export.dxl");
}

}  // namespace notestream::testing
