#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/finding.h"
#include "base/http.h"
#include "stream/kafka/settings.h"

namespace notestream::stream::kafka {

// The Schema Registry that the settings name, if any. Thread-safe.
class Registry {
 public:
  // Connects to nothing yet. Throws UsageError for a wrong URL.
  explicit Registry(const Settings& settings);

  // What goes before each value of the topic: nothing without a registry. Registers the schema, until that
  // has succeeded once. Throws TransientError for an outage, and Error for a refusal.
  std::string value_prefix(const Task& task);
  // Looks the schema up, and registers nothing. Throws as above.
  Finding examine(const Task& task);

 private:
  std::string subject_;
  std::mutex mutex_;
  std::optional<http::Client> client_;
  std::string prefix_;
};

}  // namespace notestream::stream::kafka
