#pragma once

#include <string>

namespace notestream::log {

// One JSON object a line, in place of text.
void use_json(bool json);

// Names the source in what this thread logs, for as long as it lives.
class SourceScope {
 public:
  explicit SourceScope(std::string name);
  SourceScope(const SourceScope&) = delete;
  SourceScope& operator=(const SourceScope&) = delete;
  ~SourceScope();

 private:
  std::string outer_;
};

}  // namespace notestream::log
