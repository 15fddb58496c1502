#include "cdc/sources/dxl/xml_relay.h"

#include <cstring>
#include <utility>

#include "base/error.h"

namespace notestream::dxl {
namespace {

constexpr std::size_t kTapeBytes = std::size_t{64} << 10U;
constexpr std::size_t kTapeEvents = 8192;

}  // namespace

inline void XmlRelay::put(std::string_view bytes) {
  Tape& tape = recording();
  if (tape.bytes.size() - tape.used <= bytes.size()) tape.bytes.resize(tape.used + bytes.size() + kTapeBytes);
  std::memcpy(&tape.bytes[tape.used], bytes.data(), bytes.size());
  tape.used += bytes.size();
  tape.bytes[tape.used++] = '\0';
}

inline void XmlRelay::add(Kind kind, std::uint64_t line, std::size_t size, std::uint32_t attributes) {
  Tape& tape = recording();
  tape.events.emplace_back() = {
      .line = line, .size = static_cast<std::uint32_t>(size), .kind = kind, .attributes = attributes};
  if (tape.used >= kTapeBytes || tape.events.size() >= kTapeEvents) hand_over();
}

void XmlRelay::hand_over() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return abandoned_ || recorded_ + 1 - played_ < tapes_.size(); });
  if (abandoned_) throw Stopped();
  ++recorded_;
  changed_.notify_one();
}

void XmlRelay::start(const Element& element, std::uint64_t line) {
  std::uint32_t attributes = 0;
  put(element.name());
  element.for_each_attribute([&](std::string_view name, std::string_view value) {
    put(name);
    put(value);
    ++attributes;
  });
  add(Kind::kStart, line, element.name().size(), attributes);
}

void XmlRelay::text(std::string_view piece, std::uint64_t line) {
  put(piece);
  add(Kind::kText, line, piece.size());
}

void XmlRelay::end(std::uint64_t line) { add(Kind::kEnd, line); }

void XmlRelay::close(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  ++recorded_;
  closed_ = true;
  failure_ = std::move(failure);
  changed_.notify_one();
}

bool XmlRelay::play(XmlHandler& handler) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return closed_ || played_ < recorded_; });
  if (played_ == recorded_) {
    if (failure_) std::rethrow_exception(failure_);
    return false;
  }
  Tape& tape = tapes_[played_ % tapes_.size()];
  lock.unlock();

  const char* next = tape.bytes.data();
  const auto take = [&next](std::size_t size) { return std::exchange(next, next + size + 1); };
  for (const Event& event : tape.events) {
    line_ = event.line;
    if (event.kind == Kind::kEnd) {
      handler.end();
      continue;
    }
    const std::string_view bytes(take(event.size), event.size);
    if (event.kind == Kind::kText) {
      handler.text(bytes);
      continue;
    }
    attributes_.clear();
    for (std::uint32_t i = 0; i < 2 * event.attributes; ++i) attributes_.push_back(take(std::strlen(next)));
    attributes_.push_back(nullptr);
    handler.start(Element(bytes, attributes_.data()));
  }
  tape.events.clear();
  tape.used = 0;
  if (tape.bytes.size() > 4 * kTapeBytes) tape.bytes = std::vector<char>();

  lock.lock();
  ++played_;
  changed_.notify_one();
  return true;
}

void XmlRelay::abandon() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  changed_.notify_one();
}

}  // namespace notestream::dxl
