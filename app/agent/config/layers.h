#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "app/agent/config/document.h"
#include "app/agent/settings.h"

namespace notestream::app::config {

// Settings with no name, source or URL yet.
struct Draft {
  Settings settings;
  std::string digest;  // Of all that bears on a job, with what its secrets and files hold.
};

// Differs from one process to the next, so that nobody can try passwords against it.
std::string digest_of(const std::string& text);

// Turns sections into settings. It reads each mapping once.
class Layers {
 public:
  Layers(const Document& document, unsigned parts) : document_(document), parts_(parts) {}

  // Tests every value, also those of other parts and those that are overridden.
  void check(const Section& section) const;
  // A later section's value replaces an earlier one's, and lists add up.
  Draft merge(const std::vector<const Section*>& sections);
  // What an `env:` or `file:` stands for, or else the text itself.
  std::string secret(const Entry& entry) const;

 private:
  struct ReadMapping {
    std::shared_ptr<const sinks::Mapping> mapping;
    std::string digest;
  };

  std::string anchored(const Entry& entry, const Setting& setting) const;
  std::string apply(const Entry& entry, const Setting& setting, Settings& settings);
  void check_kafka(const Settings& settings, const std::vector<const Entry*>& entries) const;

  const Document& document_;
  unsigned parts_;
  std::map<std::string, ReadMapping> mappings_;
};

}  // namespace notestream::app::config
