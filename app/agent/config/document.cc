#include "app/agent/config/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <sstream>

#include "app/agent/settings.h"
#include "base/secret.h"
#include "proto/text.h"

namespace notestream::app::config {
namespace {

enum Place : std::uint8_t { kTop = 1, kInSource = 2, kInTarget = 4 };
enum class Shape : std::uint8_t { kText, kSwitch, kList, kTables };

struct Key {
  std::string_view name;
  unsigned places;
  Shape shape = Shape::kText;
};

unsigned places_of(const Setting& setting) {
  if (setting.name == "config") return 0;
  if (setting.name == "name") return kInSource | kInTarget;
  if (is_process_wide(setting.name)) return kTop;
  const bool of_target = (setting.part & kSink) != 0 || setting.name == "password";
  return kTop | kInSource | (of_target ? kInTarget : 0);
}

const std::vector<Key>& all_keys() {
  static const std::vector<Key> keys = [] {
    std::vector<Key> list{{"source", kTop, Shape::kTables},
                          {"target", kTop, Shape::kTables},
                          {"path", kInSource},
                          {"exclude", kInSource, Shape::kList},
                          {"paused", kInSource, Shape::kSwitch},
                          {"targets", kInSource, Shape::kList},
                          {"url", kInTarget}};
    for (const Setting& setting : all_settings()) {
      const Shape shape = setting.repeatable ? Shape::kList : Shape::kText;
      list.push_back({setting.name, places_of(setting), setting.value.empty() ? Shape::kSwitch : shape});
    }
    return list;
  }();
  return keys;
}

const Key* find_key(std::string_view name) {
  const auto found = std::ranges::find(all_keys(), name, &Key::name);
  return found == all_keys().end() ? nullptr : &*found;
}

std::string_view home_of(const Key& key) {
  if (key.places == 0) return "on the command line";
  if (key.places == kTop) return "at the top, before the first [table]";
  if (key.places == kInSource) return "in a [[source]]";
  if (key.places == kInTarget) return "in a [[target]]";
  return (key.places & kTop) != 0 ? "in a [[source]], or at the top, before the first [table]"
                                  : "in a [[source]] or a [[target]]";
}

int line_of(const auto& element) { return static_cast<int>(element.source().begin.line); }

std::size_t edits(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      // A replaced letter costs two, so that a word is near the longer ones that hold it.
      const std::size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 2)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// The parser quotes what it saw, which may be part of a password.
std::string syntax_fault(const toml::parse_error& error, const std::string& text) {
  std::string what(error.description());
  if (what.find("utf-8") != std::string::npos) return "the file is not UTF-8: save it as UTF-8";
  if (what.find("cannot redefine") != std::string::npos) return "this key or table is given twice";
  std::istringstream lines(text);
  std::string line;
  for (int i = 0; i < line_of(error); ++i) std::getline(lines, line);
  if (line.find('\\') != std::string::npos && what.find("string") != std::string::npos) {
    return "a backslash between double quotes starts an escape: write / in paths, or use 'single quotes'";
  }
  for (const char* mark : {"“", "”", "„", "‘", "’"}) {
    if (line.find(mark) != std::string::npos) return "this line has typographic quotes: write \" or '";
  }
  if (line.find("\u00A0") != std::string::npos) return "this line has a no-break space: type a plain one";
  if (const std::size_t at = line.find('\r'); at != std::string::npos && at + 1 < line.size()) {
    return "lines end with a bare CR: save the file with LF or CRLF";
  }
  what = what.substr(0, what.find(", saw"));
  if (what.find("expected") == std::string::npos) what = what.substr(0, what.find_first_of(":'"));
  return fmt::format("not valid TOML at column {} ({}): write key = \"text\", with the quotes",
                     error.source().begin.column, what);
}

class Reader {
 public:
  explicit Reader(Document& document) : document_(document) {}

  Section section(const toml::table& table, Place place) {
    Section section{.line = line_of(table)};
    std::vector<std::pair<const toml::key*, const toml::node*>> members;
    for (const auto& [name, node] : table) members.emplace_back(&name, &node);
    std::ranges::sort(members, {}, [](const auto& member) { return line_of(*member.first); });
    std::set<std::string_view> seen;
    for (const auto& [name, node] : members) {
      const Key& key = known_key(*name, *node, place);
      const bool is_url = place == kInTarget && key.name == "to";
      const Key& meant = is_url ? *find_key("url") : key;
      if (!seen.insert(meant.name).second) refuse(*name, fmt::format("{} is given twice", meant.name));
      read_value(section, meant, *node);
    }
    return section;
  }

 private:
  [[noreturn]] void refuse(const auto& element, std::string_view message) const {
    document_.refuse(line_of(element), message);
  }

  const Key& known_key(const toml::key& written, const toml::node& node, Place place) const {
    std::string name = fold_name(written.str());
    std::ranges::replace(name, '_', '-');
    if (const Key* key = find_key(name)) {
      if ((key->places & place) == 0) refuse(written, fmt::format("{} belongs {}", name, home_of(*key)));
      return *key;
    }
    const bool is_table = node.is_table() || node.is_array_of_tables();
    std::vector<std::string> choices;
    for (const bool here : {true, false}) {
      for (const Key& key : all_keys()) {
        const bool fits = is_table == (key.shape == Shape::kTables || key.name == "kafka");
        if (fits && key.places != 0 && here == ((key.places & place) != 0)) choices.emplace_back(key.name);
      }
    }
    const Key& best = *find_key(nearest(name, choices));
    refuse(written,
           fmt::format("unknown {} '{}': the nearest is {}{}", is_table ? "table" : "key", written.str(),
                       best.name,
                       (best.places & place) != 0 ? "" : fmt::format(", which belongs {}", home_of(best))));
  }

  std::string scalar(std::string_view name, const toml::node& node) const {
    if (const auto* text = node.as_string()) {
      if (text->get().find('\0') != std::string::npos) refuse(node, fmt::format("{} holds a NUL", name));
      return text->get();
    }
    if (!node.is_value()) refuse(node, fmt::format("{} takes one value, not an array or a table", name));
    std::ostringstream out;
    if (const auto* number = node.as_integer()) {
      out << number->get();
    } else {
      node.visit([&out](const auto& value) { out << value; });
    }
    return out.str();
  }

  void read_value(Section& section, const Key& key, const toml::node& node) {
    const std::string name(key.name);
    const toml::array* array = node.as_array();
    if (key.shape == Shape::kTables) {
      read_tables(name, node);
    } else if (name == "kafka" && node.is_table()) {
      read_properties(section, *node.as_table(), "");
    } else if (array != nullptr && key.shape == Shape::kList) {
      for (const toml::node& element : *array) add(section, key, element);
      if (array->empty() && name == "targets") section.entries.push_back({name, "", line_of(node)});
    } else if (array != nullptr && name == "brokers") {
      std::string list;
      for (const toml::node& element : *array) list += (list.empty() ? "" : ",") + scalar(name, element);
      section.entries.push_back({name, list, line_of(node)});
    } else {
      add(section, key, node);
    }
  }

  void add(Section& section, const Key& key, const toml::node& node) const {
    const std::string text = scalar(key.name, node);
    if (node.is_boolean() && key.shape != Shape::kSwitch) {
      refuse(node, fmt::format("{} is not a switch, and takes no true or false", key.name));
    }
    if (text.empty()) refuse(node, fmt::format("{}: the value is empty", key.name));
    section.entries.push_back({std::string(key.name), text, line_of(node)});
  }

  void read_tables(const std::string& name, const toml::node& node) {
    const Place place = name == "source" ? kInSource : kInTarget;
    auto& list = place == kInSource ? document_.sources : document_.targets;
    if (const auto* table = node.as_table()) {
      list.push_back(section(*table, place));
    } else if (node.is_array_of_tables()) {
      for (const toml::node& element : *node.as_array()) list.push_back(section(*element.as_table(), place));
    } else {
      refuse(node, fmt::format("{0} is a table: write [[{0}]], and below it {1} = \"...\"", name,
                               place == kInSource ? "path" : "url"));
    }
  }

  // TOML reads an unquoted a.b as a table.
  void read_properties(Section& section, const toml::table& table, const std::string& prefix) const {
    for (const auto& [key, node] : table) {
      const std::string name = prefix + std::string(key.str());
      if (const auto* inner = node.as_table()) {
        read_properties(section, *inner, name + '.');
      } else if (const Key* own = find_key(name == "bootstrap.servers" ? "brokers" : name)) {
        refuse(key, fmt::format("{} is not for [kafka]: {} belongs {}", name, own->name, home_of(*own)));
      } else {
        section.entries.push_back({"kafka", name + '=' + scalar(name, node), line_of(key)});
      }
    }
  }

  Document& document_;
};

}  // namespace

const Entry* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  return found == entries.end() ? nullptr : &*found;
}

std::vector<std::string> Section::all(std::string_view key) const {
  std::vector<std::string> texts;
  for (const Entry& entry : entries) {
    if (entry.key == key && !entry.text.empty()) texts.push_back(entry.text);
  }
  return texts;
}

Document Document::read(const std::filesystem::path& file) {
  Document document{.file = file, .folder = std::filesystem::absolute(file).parent_path()};
  const std::string text = read_settings_file(file);
  try {
    document.top = Reader(document).section(toml::parse(text), kTop);
  } catch (const toml::parse_error& error) {
    document.refuse(line_of(error), syntax_fault(error, text));
  }
  return document;
}

std::string Document::at(int line, std::string_view message) const {
  return line == 0 ? std::string(message) : fmt::format("{}, line {}: {}", file.string(), line, message);
}

void Document::refuse(int line, std::string_view message) const { throw UsageError("{}", at(line, message)); }

bool is_process_wide(std::string_view key) {
  return key == "state" || std::ranges::any_of(all_settings(), [key](const Setting& setting) {
           return setting.name == key && (setting.part & (kProgram | kService | kFollow)) != 0;
         });
}

std::string nearest(std::string_view word, const std::vector<std::string>& choices) {
  const auto best = std::ranges::min_element(choices, {}, [word](const std::string& choice) {
    return static_cast<double>(edits(word, choice)) / static_cast<double>(word.size() + choice.size() + 1);
  });
  return best == choices.end() ? "" : *best;
}

}  // namespace notestream::app::config
