#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "app/agent/settings.h"
#include "sinks/plan.h"

// What a database's forms and items hold, and the tables and columns that they get.
namespace notestream::app {

struct ItemAnalysis {
  using Digest = std::pair<std::uint64_t, std::uint64_t>;

  sinks::Mapping::ItemRule rule;
  std::optional<sinks::Plan::Column> planned;

  std::uint64_t documents = 0;
  // Of those, the ones in which it is not empty, and the same by type.
  std::uint64_t filled = 0;
  std::array<std::uint64_t, Item::Type_ARRAYSIZE> by_type{};
  std::uint64_t most_values = 0;
  std::uint64_t greatest_length = 0;  // Of one text, in characters.
  std::optional<Digest> only_value;   // Absent when it has had none, or several.

  // The form's document count when each of the first two counts last grew, as a name can repeat.
  std::uint64_t last_seen = 0;
  std::uint64_t last_filled = 0;
};

struct FormAnalysis {
  sinks::Mapping::FormRule rule;  // Without its items.
  std::string planned_table;
  std::uint64_t documents = 0;
  std::map<std::string, ItemAnalysis> items;  // By folded name.
  std::unordered_map<std::string, ItemAnalysis*> by_spelling;

  ItemAnalysis& item(const std::string& name);
  bool always_same(const ItemAnalysis& item) const {
    return documents > 1 && item.filled == documents && item.only_value;
  }
};

// Its memory grows with the forms and items, not the documents.
class Analysis {
 public:
  using Forms = std::map<std::pair<std::string, Place::Kind>, FormAnalysis>;  // By folded name.

  explicit Analysis(const sinks::Mapping& mapping);
  Analysis(Analysis&&) = default;

  void add(const Document& document);
  // Also spells out the usual names in the rules, where that can change nothing on any target.
  void enter(sinks::Plan plan);
  // After enter(). Returns how many items it has left out.
  std::uint64_t drop_constant();

  const Forms& forms() const { return forms_; }
  const std::vector<std::string>& statements() const { return statements_; }

  std::uint64_t failed = 0;
  Tally tally;

 private:
  FormAnalysis& form(const Place& place);
  // Merged forms are together, and each other one is alone.
  std::vector<std::vector<FormAnalysis*>> by_table();
  void spell_out_tables();

  Forms forms_;
  std::vector<std::string> statements_;
};

// Reads the selected documents, and keeps no state. The unreadable ones are logged and counted.
Analysis analyze(Settings settings, Task& task);

// Such as text_list.
std::string type_text(std::size_t item_type);

void print_analysis(const Settings& settings, const Analysis& analysis);

// Throws UsageError unless `path` is a new .xlsx or .csv file.
void check_analysis_path(const std::filesystem::path& path);
// As a mapping that --mapping reads. Never replaces a file.
void write_analysis(const Analysis& analysis, const std::filesystem::path& path);

}  // namespace notestream::app
