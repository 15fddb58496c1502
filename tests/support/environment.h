#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// What tests need from outside. Where a function gives nothing, it has marked the test as skipped, and the
// test must return.
namespace notestream::testing {

// A path below ../shared/corpus.
std::optional<std::filesystem::path> corpus(std::string_view path);
// The address that `tests/services start` printed as NOTESTREAM_TEST_<name>.
std::optional<std::string> service(std::string_view name);

std::filesystem::path source_folder();
std::filesystem::path build_folder();

// `prefix` and random digits: a topic or schema that no other test uses.
std::string unique_name(std::string_view prefix);

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view content);

// A new folder, removed with this object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A loopback port that refuses connections, and that nothing else can take while this object lives.
class ClosedPort {
 public:
  ClosedPort();
  ClosedPort(const ClosedPort&) = delete;
  ClosedPort& operator=(const ClosedPort&) = delete;
  ~ClosedPort();

  // host:port
  const std::string& address() const { return address_; }

 private:
  int socket_;
  std::string address_;
};

}  // namespace notestream::testing
