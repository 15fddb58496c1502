#pragma once

#include <memory>
#include <string>

#include "tests/support/environment.h"
#include "tests/support/program.h"

namespace notestream::testing {

// Runs http_double.py in a folder of its own.
class HttpDouble {
 public:
  // With `certified`, such as "IP:127.0.0.1", it speaks TLS with a self-signed certificate for that name.
  explicit HttpDouble(const std::string& certified = "");

  // `login` is empty or ends with @.
  std::string url(const std::string& login = "") const { return scheme_ + login + address_; }
  std::filesystem::path certificate() const { return folder / "certificate.pem"; }
  void set_mode(std::string_view mode) const { write_file(folder / "mode", mode); }

  TempFolder folder;

 private:
  std::unique_ptr<Process> server_;
  std::string scheme_ = "http://";
  std::string address_;
};

}  // namespace notestream::testing
