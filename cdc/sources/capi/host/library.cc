#include "cdc/sources/capi/host/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "cdc/notes/lmbcs.h"

namespace notestream::cdc::capi {
namespace {

void* load(const std::filesystem::path& file) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (handle != nullptr) return handle;
  throw Error(
      "cannot load the Notes library ({}): install Domino for Linux, and name its program folder with "
      "--notes-dir",
      dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
}

}  // namespace

// The high byte names the part of Notes that failed.
bool is_outage(Status status) {
  constexpr unsigned kNetwork = 0x0A;
  const Code code = code_of(status);
  return code == Code::kServerNotResponding || static_cast<unsigned>(code) >> 8U == kNetwork;
}

Library::Library(std::filesystem::path file) : file_(std::move(file)), handle_(load(file_)) {}

Library::Symbol Library::optional(const char* name) const { return {dlsym(handle_, name)}; }

Library::Symbol Library::required(const char* name) const {
  const Symbol symbol = optional(name);
  if (symbol.address != nullptr) return symbol;
  throw Error("{} has no function {}: name the program folder of Domino 9 or later with --notes-dir",
              file_.string(), name);
}

std::string Library::describe(Status status) const {
  const auto code = static_cast<Word>(code_of(status));
  std::array<char, 512> buffer{};
  const std::size_t size = load_string(0, code, buffer.data(), buffer.size() - 1);
  std::string text;
  notes::append_lmbcs(text, {buffer.data(), std::min(size, buffer.size())});
  std::ranges::replace(text, '\n', ' ');
  return fmt::format("{} (0x{:04X})", text.empty() ? "Notes error" : text, code);
}

void Library::check(Status status, std::string_view action) const {
  if (code_of(status) == Code::kOk) return;
  if (is_outage(status)) throw TransientError("cannot {}: {}", action, describe(status));
  throw Error("cannot {}: {}", action, describe(status));
}

std::string Library::to_lmbcs(const std::string& utf8) const {
  constexpr Word kUtf8ToLmbcs = 24;
  constexpr std::size_t kLongest = 4096;
  if (utf8.size() > kLongest)
    throw Error("a name or password has more than {} bytes, which is the limit", kLongest);
  std::string out((3 * utf8.size()) + 1, '\0');
  out.resize(translate(kUtf8ToLmbcs, utf8.c_str(), static_cast<Word>(utf8.size()), out.data(),
                       static_cast<Word>(out.size())));
  return out;
}

}  // namespace notestream::cdc::capi
