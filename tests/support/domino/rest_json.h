#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "tests/support/domino/rest_schema.h"

// Notes as the REST API spells them. Written without a tree, so that the double is not a benchmark's limit.
namespace notestream::testing {

// With its quotes.
std::string json_text(std::string_view text);
// Without the fraction's trailing zeros.
std::string rfc3339(Instant instant, std::chrono::minutes offset = {});
void append_json_value(std::string& out, const Item& item, int index);
// Two saves in one second share it.
std::string etag_of(const cdc::Note& note);

struct Rendering {
  std::string form;
  const std::vector<RestField>* fields = nullptr;  // Null for every item as it is stored.
  std::string rich_text_as;
  std::uint32_t note_id = 0;
  Instant time;  // Of the read.
  bool flat_meta = false;
  bool shows_conflict = true;
};

void append_json_document(std::string& out, const NotesModel::Stored& stored, const Rendering& how);

}  // namespace notestream::testing
