#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/support/domino/rest_front.h"

namespace notestream::testing {

struct RestField {
  enum class Kind : std::uint8_t { kUnknown, kText, kNumber, kDate, kInstant, kRichText, kFiles };

  std::string name;
  Kind kind = Kind::kUnknown;
  bool list = false;
  std::string role;  // "readers", "authors", "names" or nothing.
};

struct RestForm {
  std::string name;
  std::vector<RestField> design;
  std::map<std::string, std::vector<RestField>> modes;
};

// False for the types that the vendor's serializer drops.
bool has_json_form(const Item& item);
// The form under which the schema files a note.
std::string form_of(const Document& document);

// The schema of an administrator who enters each form and item as it first appears, and removes none.
class RestSchema {
 public:
  // Cheap unless the model's clock or size has changed, or `options_changed` is set.
  void update(const NotesModel& model, const RestOptions& options, bool options_changed);

  // By their folded names.
  const std::map<std::string, RestForm>& forms() const { return forms_; }
  // Null where the schema lacks the document's form.
  const RestForm* form(const Document& document) const;
  std::uint32_t note_id(const Unid& unid) const;

 private:
  struct Seen {
    std::uint32_t note_id = 0;
    std::optional<Instant> modified_in_file;
  };
  struct Learnt {
    std::string name;
    std::map<std::string, RestField> fields;
  };

  void learn(const Document& document);
  void apply(const RestOptions& options);

  std::optional<std::pair<Instant, std::size_t>> clock_and_size_;
  std::unordered_map<Unid, Seen> seen_;
  std::map<std::string, Learnt> learnt_;
  std::map<std::string, RestForm> forms_;
};

}  // namespace notestream::testing
