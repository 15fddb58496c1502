#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cdc/sources/dxl/xml.h"

struct zip;

namespace notestream::app::sheets {

// Receives one XML part. Names have no namespace prefix.
class PartHandler {
 public:
  virtual ~PartHandler() = default;
  virtual void start(const dxl::Element& element) = 0;
  virtual void text(std::string_view /*piece*/) {}
  // Returns false to stop.
  virtual bool end(std::string_view /*name*/) { return true; }
};

// The ZIP file of XML parts that a workbook is. Every failure is an Error.
class Package {
 public:
  Package(std::string name, std::string bytes);

  bool has(const std::string& part) const;
  // Refuses a part that unpacks to more than `most_bytes`.
  void parse(const std::string& part, PartHandler& handler, std::uint64_t most_bytes) const;
  [[noreturn]] void damaged(std::string_view cause) const;
  [[noreturn]] void too_large(std::uint64_t most_bytes) const;

 private:
  std::string name_;
  std::unique_ptr<const std::string> bytes_;  // The archive reads from them.
  std::shared_ptr<zip> archive_;
};

}  // namespace notestream::app::sheets
