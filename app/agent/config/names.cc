#include "app/agent/config/names.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "proto/text.h"
#include "sinks/names.h"

namespace notestream::app::config {
namespace {

// The longest schema names of PostgreSQL, MySQL and SQL Server.
constexpr auto kSchemaBytes = std::to_array<std::size_t>({63, 64, 128});
constexpr std::string_view kSeparator = "__";
constexpr auto kSystemSchemas = std::to_array<std::string_view>(
    {"dbo", "guest", "information_schema", "mysql", "performance_schema", "public", "sys"});

constexpr std::string_view kRecordKind = "notestream-names";
constexpr int kRecordFormat = 1;

std::string lower_ascii(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

// Letters, digits and hyphens, with one _ for each inner run of anything else. So it never holds kSeparator.
std::string slug(const std::string& text) {
  std::string out;
  for (const char c : text) {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-') {
      out += c;
    } else if (!out.empty() && out.back() != '_') {
      out += '_';
    }
  }
  if (out.ends_with('_')) out.pop_back();
  return out;
}

}  // namespace

std::string name_of_match(const std::string& prefix, const std::string& below) {
  const std::string whole = lower_ascii(prefix.empty() ? below : prefix + '/' + below);
  std::filesystem::path path = whole;
  const std::filesystem::path ending = path.extension();
  if (ending == ".nsf" || ending == ".dxl" || ending == ".xml") path.replace_extension();
  std::string name;
  bool exact = true;
  for (const std::filesystem::path& part : path) {
    const std::string plain = slug(part);
    exact = exact && plain == part;
    if (!plain.empty()) name.append(name.empty() ? "" : kSeparator).append(plain);
  }
  // Such a name would be refused by PostgreSQL, or read as an option.
  if (name.empty() || name.starts_with("pg_") || name.starts_with('-')) {
    name.insert(0, "db_");
    exact = false;
  }
  if (exact && name.size() <= kSchemaBytes[0] && std::ranges::count(kSystemSchemas, name) == 0) return name;
  const std::string suffix = fmt::format("_{:08x}", XXH32(whole.data(), whole.size(), 0));
  return name.substr(0, kSchemaBytes[0] - suffix.size()) + suffix;
}

std::vector<std::string> name_keys(const std::string& name) {
  std::vector<std::string> keys;
  const auto add = [&keys](const std::string& spelling) {
    // Kafka takes . and _ for the same, and SQL Server ignores spaces at the end.
    std::string key = fold_name(spelling.substr(0, spelling.find_last_not_of(' ') + 1));
    std::ranges::replace(key, '.', '_');
    if (std::ranges::count(keys, key) == 0) keys.push_back(std::move(key));
  };
  add(name);
  for (const std::size_t bytes : kSchemaBytes) {
    add(sinks::free_name({.stem = name, .origin = name}, bytes, [](const std::string&) { return false; }));
  }
  return keys;
}

// No source's name starts with a dot. After the format, each line has a name and a path, both quoted.
NameRecord::NameRecord(const std::filesystem::path& state) : file_(state / ".names") {
  std::error_code ignored;
  if (!std::filesystem::exists(file_, ignored)) return;
  std::ifstream in(file_);
  std::string kind;
  int format = 0;
  if (!(in >> kind >> format) || kind != kRecordKind) {
    throw Error("cannot read {}: run as the user who owns it, or remove it if it is damaged", file_.string());
  }
  if (format > kRecordFormat) throw Error("{} is of a newer notestream: upgrade this one", file_.string());
  for (std::string name, path; in >> std::quoted(name) >> std::quoted(path);) holders_[name] = path;
}

const std::string* NameRecord::holder(const std::string& name) const {
  const auto found = holders_.find(name);
  return found == holders_.end() ? nullptr : &found->second;
}

void NameRecord::give(const std::string& name, const std::string& path) {
  std::string& holder = holders_[name];
  changed_ = changed_ || holder != path;
  holder = path;
}

void NameRecord::save() {
  if (!changed_) return;
  std::ostringstream out;
  out << kRecordKind << ' ' << kRecordFormat << '\n';
  for (const auto& [name, path] : holders_) out << std::quoted(name) << ' ' << std::quoted(path) << '\n';
  create_private_folder(file_.parent_path());
  const std::filesystem::path draft = fmt::format("{}.{}", file_.string(), getpid());
  std::error_code error;
  std::filesystem::remove(draft, error);
  File file = File::create_new(draft);
  file.append(out.str());
  if (fsync(file.descriptor()) != 0) error.assign(errno, std::generic_category());
  if (!error) std::filesystem::rename(draft, file_, error);
  if (error) throw Error("cannot write {}: {}", file_.string(), error.message());
  changed_ = false;
}

}  // namespace notestream::app::config
