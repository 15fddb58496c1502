#pragma once

#include <functional>
#include <memory>
#include <random>

#include "stream/log.h"

namespace notestream::testing {

// The only source of chance in a history. The standard distributions would differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : random_(seed) {}
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }

 private:
  std::mt19937 random_;
};

// In the message of every injected fault, so that no other error passes for one.
inline constexpr std::string_view kInjected = "injected";

struct Faults {
  // A place where something can go wrong. Throws TransientError when it does.
  void step();

  Dice& dice;
  std::uint32_t odds = 0;  // One step in this many fails; zero for none.
  // After a kill every step fails, so that no clean-up reaches the log.
  bool killed = false;
};

// The log as Kafka would show it: what is appended is stored some time before the acknowledgement, and a
// failure may lose any end of it. Readers fail too. `on_send` sees each event as it is appended.
std::unique_ptr<stream::Log> with_faults(std::unique_ptr<stream::Log> real, Faults& faults,
                                         std::function<void(const Event&)> on_send);

// Has no more after `records`, so that a sink's batch can end anywhere.
std::unique_ptr<stream::Reader> cut_short(std::unique_ptr<stream::Reader> real, std::uint64_t records);

}  // namespace notestream::testing
