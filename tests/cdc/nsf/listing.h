#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cdc/sources/nsf/nsf_source.h"

namespace notestream::testing {

// Everything that one scan of a file gave, by UNID.
struct NsfListing : cdc::Visitor {
  std::map<std::string, cdc::Note> notes;
  std::map<std::string, Document> documents;
  std::map<std::string, std::string> failures;
  std::size_t calls = 0;
  cdc::Database database;
  cdc::ScanResult result;

  NsfListing() = default;
  explicit NsfListing(const std::filesystem::path& path, const cdc::ScanRequest& request = {}) {
    scan(path, request);
  }

  void scan(const std::filesystem::path& path, const cdc::ScanRequest& request = {}) {
    const auto source = cdc::make_nsf_source({.location = path.string()});
    Task task;
    database = source->open();
    result = source->scan(request, *this, task);
  }

  cdc::ScanRequest next_poll() const { return {.since = result.until, .cursor = result.cursor}; }

  bool listed(const cdc::Note& note) override {
    ++calls;
    notes[note.unid.text()] = note;
    return note.state == cdc::Note::State::kLive;
  }
  void read(const cdc::Note& note, Document& document) override {
    documents[note.unid.text()].Swap(&document);
  }
  void unreadable(const cdc::Note& note, std::string_view reason) override {
    failures[note.unid.text()] = reason;
  }
};

}  // namespace notestream::testing
