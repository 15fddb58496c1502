#include "app/agent/status/files.h"

#include <set>

#include "base/file.h"
#include "base/log.h"

namespace notestream::app {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLargestFile = 16U << 20U;

// None for a folder that is not there.
std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
    throw Error("cannot read {}: {}: run this as the user that the agent runs as", folder.string(),
                error.message());
  }
  return names;
}

}  // namespace

template <typename Record>
std::optional<Record> load_record(const fs::path& path) {
  std::string text;
  try {
    const File file = File::open_to_read(path);
    text.resize(std::min(file.size(), kLargestFile));
    text.resize(file.read_at(0, text));
  } catch (const Error&) {
    std::error_code error;
    if (!fs::exists(path, error) && !error) return std::nullopt;
    throw;
  }
  try {
    Record record;
    decode(text, record);
    return record;
  } catch (const NewerFormat& error) {
    throw NewerFormat("cannot use {}: {}", path.string(), error.what());
  } catch (const Error& error) {
    log::warn("{} is ignored, as {}: the next run writes it anew", path.string(), error.what());
    return std::nullopt;
  }
}

template std::optional<DetectorRecord> load_record(const fs::path&);
template std::optional<TargetRecord> load_record(const fs::path&);
template std::optional<AgentRecord> load_record(const fs::path&);

void replace_file(const fs::path& path, std::string_view text, const std::string& agent) {
  const fs::path draft = path.parent_path() / fmt::format("{}.draft", agent);
  std::error_code error;
  try {
    File::create_new(draft).append(text);
    fs::rename(draft, path, error);
    if (error) throw Error("cannot replace {}: {}", path.string(), error.message());
  } catch (const Error&) {
    fs::remove(draft, error);
    throw;
  }
}

std::vector<std::string> StatusFiles::sources_in(const fs::path& state) {
  std::set<std::string> sources;
  for (const fs::path& parent : {state, status_folder(state) / "sources"}) {
    for (const std::string& name : names_in(parent)) {
      // A volume of its own has a lost+found, which only root can read.
      if (name.starts_with('.') || name == "lost+found") continue;
      for (const std::string& inner : names_in(parent / name)) {
        if (inner == "ledger" || inner.starts_with("status")) sources.insert(name);
      }
    }
  }
  return {sources.begin(), sources.end()};
}

std::string StatusFiles::name_for(const std::string& target) const {
  return target.empty() ? "status.json" : fmt::format("status-{}.json", record_key(source_, target));
}

fs::path StatusFiles::latest(const std::string& name) const {
  // A missing file has the earliest time.
  std::error_code ignored;
  const bool aside =
      fs::last_write_time(annex() / name, ignored) > fs::last_write_time(home() / name, ignored);
  return (aside ? annex() : home()) / name;
}

std::vector<std::string> StatusFiles::target_names() const {
  std::set<std::string> names;
  for (const fs::path& folder : {home(), annex()}) {
    for (const std::string& name : names_in(folder)) {
      if (name.starts_with("status-") && name.ends_with(".json")) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

void StatusFiles::clear_annex(const std::string& name) const {
  std::error_code ignored;
  if (fs::remove(annex() / name, ignored) && fs::remove(annex(), ignored)) {
    fs::remove(annex().parent_path(), ignored);
  }
}

}  // namespace notestream::app
