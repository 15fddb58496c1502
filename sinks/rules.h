#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "proto/event.h"
#include "sinks/mapping.h"
#include "sinks/names.h"

namespace notestream::sinks {

// Equal for the spellings of a form's name.
using PlaceKey = std::pair<Place::Kind, std::string>;
PlaceKey key_of(const Place& place);
std::string kind_name(Place::Kind kind);
// The result points into `form`.
WantedName usual_table_name(Place::Kind kind, std::string_view form);

// A mapping, with what follows from it spelt out: for conflicts and profiles, and among merged forms.
class Rules {
 public:
  struct Form {
    Place place;
    bool keep = true;
    std::string table;   // Empty for the usual name.
    std::string ending;  // Such as __conflict, where the table follows that of the form's documents.
    bool merged = false;
    std::map<std::string, Mapping::ItemRule> items;  // By folded name.
    std::string origin;

    // Equal for the forms of one table.
    std::string table_key() const;
  };

  // What holds for an item's column.
  struct Column {
    bool keep = true;
    std::string name;  // Empty for the usual one.
    std::optional<PinnedType> pin;
    bool index = false;
    std::string key;  // Items of merged forms share a column if this is equal.
    std::string origin;
  };

  Rules() = default;
  // Throws as check_mapping() does.
  explicit Rules(Mapping mapping);

  const Mapping& mapping() const { return mapping_; }
  const std::map<PlaceKey, Form>& forms() const { return forms_; }
  // One that asks for nothing, if the mapping does not name the place.
  const Form& form(const Place& place) const;
  Column column(const Form& form, std::string_view item) const;
  // The folded names that the mapping gives to columns of the form's table.
  std::set<std::string> column_names(const Form& form) const;
  bool names_table(std::string_view name) const;

 private:
  struct Table {
    Place::Kind kind = Place::DOCUMENT;
    int forms = 0;
    std::map<std::string, Column> columns;  // By Column::key.
  };

  void add_form(const Mapping::FormRule& rule);
  void follow(const Form& documents, Place::Kind kind);
  void enter(const Form& form);

  Mapping mapping_;
  std::map<PlaceKey, Form> forms_;
  std::map<std::string, Table> tables_;  // By Form::table_key().
};

}  // namespace notestream::sinks
