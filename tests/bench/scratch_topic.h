#pragma once

#include <string>

namespace notestream::bench {

// Removes a source's topic with this object.
class ScratchTopic {
 public:
  ScratchTopic(std::string brokers, std::string source);
  ScratchTopic(const ScratchTopic&) = delete;
  ScratchTopic& operator=(const ScratchTopic&) = delete;
  ~ScratchTopic();

 private:
  std::string brokers_;
  std::string source_;
};

}  // namespace notestream::bench
