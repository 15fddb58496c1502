#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string_view>
#include <vector>

#include "cdc/sources/dxl/xml.h"

namespace notestream::dxl {

// Carries XML events from the thread that parses to the one that handles them, on a few tapes that go round.
class XmlRelay {
 public:
  // For the parsing thread. These three throw Stopped after abandon().
  void start(const Element& element, std::uint64_t line);
  void text(std::string_view piece, std::uint64_t line);
  void end(std::uint64_t line);
  // Its last call. `failure` reaches the other thread after the events before it.
  void close(std::exception_ptr failure);

  // For the handling thread. Gives the next tape's events, and returns false after the last one.
  bool play(XmlHandler& handler);
  std::uint64_t line() const { return line_; }
  void abandon();

 private:
  enum class Kind : std::uint8_t { kStart, kText, kEnd };
  // A start tag's bytes are its name and its attributes' names and values, each with a zero after it.
  struct Event {
    std::uint64_t line;
    std::uint32_t size;  // Of the text, or the name.
    Kind kind;
    std::uint32_t attributes;
  };
  // Aligned so that the two threads never write to one cache line.
  struct alignas(64) Tape {
    std::vector<Event> events;
    std::vector<char> bytes;
    std::size_t used = 0;  // Of `bytes`.
  };

  Tape& recording() { return tapes_[recorded_ % tapes_.size()]; }
  void put(std::string_view bytes);
  void add(Kind kind, std::uint64_t line, std::size_t size = 0, std::uint32_t attributes = 0);
  void hand_over();

  std::array<Tape, 8> tapes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t recorded_ = 0;  // Counts of tapes.
  std::size_t played_ = 0;
  bool closed_ = false;
  bool abandoned_ = false;
  std::exception_ptr failure_;

  alignas(64) std::uint64_t line_ = 1;
  std::vector<const char*> attributes_;
};

}  // namespace notestream::dxl
