#include "tests/support/environment.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <random>

#include "base/error.h"
#include "base/file.h"

namespace notestream::testing {

std::filesystem::path source_folder() { return SOURCE_DIR; }
std::filesystem::path build_folder() { return BINARY_DIR; }

std::optional<std::filesystem::path> corpus(std::string_view path) {
  const auto root = source_folder().parent_path() / "shared" / "corpus";
  if (std::filesystem::exists(root)) return root / path;
  fmt::print("SKIPPED: needs ../shared/corpus\n");
  return std::nullopt;
}

std::optional<std::string> service(std::string_view name) {
  const std::string variable = fmt::format("NOTESTREAM_TEST_{}", name);
  const char* value = std::getenv(variable.c_str());
  if (value != nullptr && *value != '\0') return value;
  fmt::print("SKIPPED: needs {}\n", variable);
  return std::nullopt;
}

std::string unique_name(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}_{:08x}{:04x}", prefix, random(), random() & 0xFFFFU);
}

std::string read_file(const std::filesystem::path& path) {
  const File file = File::open_to_read(path);
  std::string content(file.size(), '\0');
  content.resize(file.read_at(0, content));
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream out(path, std::ios::binary);
  out << content << std::flush;
  if (!out) throw Error("cannot write {}", path.string());
}

TempFolder::TempFolder() : path_(std::filesystem::temp_directory_path() / unique_name("notestream")) {
  create_private_folder(path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ClosedPort::ClosedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in bound{.sin_family = AF_INET, .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof bound;
  auto* generic = reinterpret_cast<sockaddr*>(&bound);
  if (bind(socket_, generic, size) != 0 || getsockname(socket_, generic, &size) != 0) {
    throw Error("cannot reserve a port");
  }
  address_ = fmt::format("127.0.0.1:{}", ntohs(bound.sin_port));
}

ClosedPort::~ClosedPort() { close(socket_); }

}  // namespace notestream::testing
