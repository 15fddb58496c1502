#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

// Streaming XML. It loads no DTD and expands no entity but XML's own, so a file can name nothing else to
// read.
namespace notestream::dxl {

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

std::string_view trimmed(std::string_view text);

// A start tag, valid during the call that is given it.
class Element {
 public:
  // `attributes` has names and values in turn, and then a null.
  Element(std::string_view name, const char** attributes) : name_(name), attributes_(attributes) {}

  // Without a namespace prefix.
  std::string_view name() const { return name_; }

  template <typename Visit>
  void for_each_attribute(Visit visit) const {
    for (const char** pair = attributes_; *pair != nullptr; pair += 2) {
      visit(std::string_view(pair[0]), std::string_view(pair[1]));
    }
  }
  std::optional<std::string_view> find(std::string_view attribute) const;
  // Empty when absent.
  std::string_view operator[](std::string_view attribute) const { return find(attribute).value_or(""); }

 private:
  std::string_view name_;
  const char** attributes_;
};

bool is_true(std::string_view attribute_value);

// Receives elements and UTF-8 text in file order. A run of text can come in several pieces.
class XmlHandler {
 public:
  virtual ~XmlHandler() = default;
  virtual void start(const Element& element) = 0;
  virtual void text(std::string_view piece) = 0;
  virtual void end() = 0;
};

// "FILE, line N", to begin a message.
std::string place_in(const std::filesystem::path& path, std::uint64_t line);

class XmlRelay;

class XmlReader {
 public:
  // `file` must outlive the reader.
  explicit XmlReader(const File& file);
  ~XmlReader();

  // Parses up to `size` more bytes, and returns false at the end of the file. Throws Error, with the file and
  // line, for malformed XML. The handler's exceptions pass through.
  bool read_more(XmlHandler& handler, std::size_t size);
  // The same up to the end, with a call of `on_progress` now and then. A large file is parsed ahead on
  // another thread, but both callees run on this one.
  void read_all(XmlHandler& handler, const std::function<void(std::uint64_t bytes_read)>& on_progress);

  std::uint64_t bytes_read() const;
  // Of what the handler is being given.
  std::uint64_t line() const;
  std::string where() const { return where(line()); }
  std::string where(std::uint64_t line) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::unique_ptr<XmlRelay> relay_;  // Once another thread parses.
};

}  // namespace notestream::dxl
