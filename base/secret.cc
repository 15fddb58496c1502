#include "base/secret.h"

#include <iconv.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/error.h"

namespace notestream {
namespace {

constexpr std::size_t kLargestFile = 1U << 20U;

// Windows PowerShell's `>` writes UTF-16.
std::string from_utf16(std::string bytes, const std::filesystem::path& path) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &in, &unread, &out, &room);
    iconv_close(converter);
  }
  if (unread != 0) throw UsageError("cannot read {} as UTF-16: save it as UTF-8", path.string());
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string read_settings_file(const std::filesystem::path& path) {
  std::string text(kLargestFile + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (file.fail() && !file.eof()) {
    throw UsageError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > kLargestFile) throw UsageError("{} is larger than 1 MB: check the path", path.string());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(text, path);
  if (text.find('\0') != std::string::npos) {
    throw UsageError("{} is not text: save it as UTF-8", path.string());
  }
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string resolve_secret(const std::string& value) {
  if (value.starts_with("env:")) {
    const std::string name = value.substr(4);
    const char* found = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets one.
    if (found == nullptr || *found == '\0') throw UsageError("the environment variable {} is not set", name);
    return found;
  }
  if (!value.starts_with("file:")) return value;
  const std::string path = value.substr(5);
  std::string text = read_settings_file(path);
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.empty()) throw UsageError("{} is empty", path);
  return text;
}

void mask_secret(std::string& text, std::string_view secret) {
  constexpr std::string_view kMask = "***";
  if (secret.empty()) return;
  for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kMask.size())) {
    text.replace(at, secret.size(), kMask);
  }
}

}  // namespace notestream
