#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "app/agent/settings.h"

// Asks many targets and logs where they stand, and does not wait long for any.
namespace notestream::app {

inline constexpr std::chrono::seconds kInquiryPatience(5);

struct Question {
  enum class Of : std::uint8_t { kTarget, kLog };
  Of of;
  Settings settings;
};

struct Answer {
  enum class Outcome : std::uint8_t { kNotAsked, kSilent, kFailed, kGiven };
  Outcome outcome = Outcome::kNotAsked;
  stream::Bookmark bookmark;  // A target's offsets, or a log's end.
  std::uint64_t dead_letters = 0;
  std::string error;
};

// In the order of the questions. The thread that waits for a silent server lives on.
std::vector<Answer> inquire(std::vector<Question> questions, const std::stop_token& stop);

}  // namespace notestream::app
