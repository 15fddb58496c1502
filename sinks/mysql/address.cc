#include "sinks/mysql/address.h"

#include <curl/curl.h>

#include <sstream>

#include "base/error.h"
#include "base/handle.h"

namespace notestream::sinks::mysql {
namespace {

[[noreturn]] void refuse() {
  throw UsageError(
      "the target is not a valid MySQL URL: write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, "
      "%2F "
      "for /, %3F for ?, %23 for # and %25 for % in the password, and after a ? only sslmode=verify-full, "
      "require or disable, sslrootcert=FILE and socket=FILE");
}

std::string decoded(const std::string& text) {
  const Handle<char, curl_free> plain(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr));
  return plain ? plain.get() : "";
}

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const Handle<char, curl_free> owned(text);
  return owned ? text : "";
}

Tls tls_of(const std::string& mode, bool has_socket) {
  if (mode == "disable" || (mode.empty() && has_socket)) return Tls::kOff;
  if (mode == "require") return Tls::kUnverified;
  if (!mode.empty() && mode != "verify-full") refuse();
  return Tls::kVerified;
}

}  // namespace

Address Address::parse(const std::string& text) {
  if (text.empty()) return {};
  const Handle<CURLU, curl_url_cleanup> url(curl_url());
  if (text.starts_with('/') || curl_url_set(url.get(), CURLUPART_URL, ("mysql://" + text).c_str(),
                                            CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) {
    refuse();
  }
  const auto part = [&url](CURLUPart which) { return part_of(url.get(), which); };
  // A bare @, / or # in a password would put the rest of it in the host or the database.
  const std::string path = part(CURLUPART_PATH).substr(1);
  if ((part(CURLUPART_HOST) + path).find_first_of("@/") != std::string::npos ||
      text.find('#') != std::string::npos) {
    refuse();
  }
  Address address{.user = decoded(part(CURLUPART_USER)),
                  .password = decoded(part(CURLUPART_PASSWORD)),
                  .host = part(CURLUPART_HOST),
                  .port = part(CURLUPART_PORT),
                  .database = decoded(path)};
  std::string mode;
  std::istringstream query(part(CURLUPART_QUERY));
  for (std::string option; std::getline(query, option, '&');) {
    const std::string value = decoded(option.substr(option.find('=') + 1));
    if (option.starts_with("sslmode=")) {
      mode = value;
    } else if (option.starts_with("sslrootcert=")) {
      address.ca_file = value;
    } else if (option.starts_with("socket=")) {
      address.socket = value;
    } else {
      refuse();
    }
  }
  address.tls = tls_of(mode, !address.socket.empty());
  return address;
}

std::string Address::public_url() const {
  return fmt::format("mysql://{}{}{}{}{}{}{}", user, user.empty() ? "" : "@", host, port.empty() ? "" : ":",
                     port, database.empty() ? "" : "/", database);
}

}  // namespace notestream::sinks::mysql
