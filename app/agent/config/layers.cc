#include "app/agent/config/layers.h"

#include <xxhash.h>

#include <algorithm>
#include <random>

#include "app/agent/config/addresses.h"
#include "app/agent/mapping_file.h"
#include "base/file.h"
#include "base/secret.h"
#include "proto/text.h"
#include "stream/log.h"

namespace notestream::app::config {
namespace {

constexpr unsigned kAllParts = ~0U;

// Null for a key that is no setting of these parts, and for those that differ from job to job.
const Setting* setting_of(const std::string& key, unsigned parts) {
  if (key == "name" || key == "to") return nullptr;
  const auto settings = all_settings();
  const auto found = std::ranges::find_if(
      settings, [&](const Setting& setting) { return setting.name == key && (setting.part & parts) != 0; });
  return found == settings.end() ? nullptr : &*found;
}

bool is_reference(const std::string& text) { return text.starts_with("env:") || text.starts_with("file:"); }
bool takes_reference(const std::string& key) { return key == "brokers" || key == "schema-registry"; }

std::string anchored_property(const std::filesystem::path& folder, const std::string& text) {
  const std::size_t start = text.find('=') + 1;
  const std::string name = text.substr(0, start);
  const std::string value = text.substr(start);
  const bool is_path = (name.ends_with(".location=") || name.ends_with(".keytab=")) && !value.empty() &&
                       value != "probe" && !is_reference(value);
  return name + (is_path ? path_from(folder, value).string() : secret_from(folder, value));
}

std::string digest_of_file(const std::string& path) {
  const File file = File::open_to_read(path);
  std::string content(file.size(), '\0');
  file.read_at(0, content);
  return digest_of(content);
}

}  // namespace

std::string digest_of(const std::string& text) {
  static const std::uint64_t seed = [] {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>()(device);
  }();
  return fmt::format("{:016x}", XXH3_64bits_withSeed(text.data(), text.size(), seed));
}

std::string Layers::secret(const Entry& entry) const {
  return document_.about(entry, [&] {
    return entry.line == 0 ? entry.text : resolve_secret(secret_from(document_.folder, entry.text));
  });
}

std::string Layers::anchored(const Entry& entry, const Setting& setting) const {
  if (entry.line == 0) return entry.text;
  if (setting.value == "FILE" || setting.value == "DIR") return path_from(document_.folder, entry.text);
  if (entry.key == "kafka") return anchored_property(document_.folder, entry.text);
  if (entry.key == "password" || takes_reference(entry.key)) return secret_from(document_.folder, entry.text);
  return entry.text;
}

void Layers::check(const Section& section) const {
  for (const Entry& entry : section.entries) {
    const Setting* setting = setting_of(entry.key, kAllParts);
    if (setting == nullptr) continue;
    document_.about(entry, [&] {
      const std::string text = anchored(entry, *setting);
      const bool reads = entry.key == "mapping" || entry.key == "kafka-config" ||
                         (entry.key == "password" && is_reference(text));
      Settings scratch;
      if (!reads) setting->apply(scratch, text);
    });
  }
}

// Returns what stands for the value in a digest.
std::string Layers::apply(const Entry& entry, const Setting& setting, Settings& settings) {
  std::string text = anchored(entry, setting);
  if (entry.key == "mapping") {
    ReadMapping& read = mappings_[text];
    if (!read.mapping) {
      setting.apply(settings, text);
      read = {settings.sink.mapping, digest_of_file(text)};
    }
    settings.sink.mapping = read.mapping;
    return read.digest;
  }
  if (entry.line != 0 && takes_reference(entry.key)) text = resolve_secret(text);
  setting.apply(settings, text);
  if (entry.key == "password") return settings.source.password;
  if (entry.key == "kafka") resolve_secret(text.substr(text.find('=') + 1));
  return text;
}

// librdkafka names a property that it refuses, which leads to its line.
void Layers::check_kafka(const Settings& settings, const std::vector<const Entry*>& entries) const {
  stream::LogOptions options = settings.log;
  options.source = "any";
  try {
    stream::open_log(options);
  } catch (const UsageError& error) {
    const std::string_view message = error.what();
    int line = 0;
    for (const Entry* entry : entries) {
      const std::string name = fold_name(entry->text.substr(0, entry->text.find('=')));
      if (entry->key == "kafka" && message.find(name) != std::string_view::npos) line = entry->line;
    }
    document_.refuse(line, message);
  }
}

Draft Layers::merge(const std::vector<const Section*>& sections) {
  // By key, so that their order in the file does not change the digest.
  std::map<std::string_view, std::vector<const Entry*>> by_key;
  for (const Section* section : sections) {
    for (const Entry& entry : section->entries) {
      const Setting* setting = setting_of(entry.key, parts_ | kProgram | kState);
      if (setting == nullptr) continue;
      if (!setting->repeatable) by_key.erase(entry.key);
      by_key[entry.key].push_back(&entry);
    }
  }
  std::vector<const Entry*> entries;
  for (const auto& [key, list] : by_key) entries.insert(entries.end(), list.begin(), list.end());

  Draft draft;
  Settings& settings = draft.settings;
  settings.state = path_from(document_.folder, settings.state);
  std::string described;
  for (const Entry* entry : entries) {
    const Setting& setting = *setting_of(entry->key, parts_ | kProgram | kState);
    const std::string value = document_.about(*entry, [&] { return apply(*entry, setting, settings); });
    if (!is_process_wide(entry->key)) described += entry->key + '=' + value + '\0';
  }
  // Once for all of a pattern's files.
  if (settings.all_text) make_all_text(settings.sink.mapping);
  if (!settings.log.brokers.empty()) check_kafka(settings, entries);
  for (const auto& [name, value] : settings.log.kafka_properties) {
    described += name + '=' + resolve_secret(value) + '\0';
  }
  draft.digest = digest_of(described + settings.log.brokers + '\0' + settings.state.string());
  return draft;
}

}  // namespace notestream::app::config
