#include "base/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <new>
#include <optional>

#include "base/handle.h"

namespace notestream::http {
namespace {

using Text = Handle<char, curl_free>;
using HeaderList = Handle<curl_slist, curl_slist_free_all>;

std::optional<std::string> part(CURLU* url, CURLUPart which, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, which, &text, flags) != CURLUE_OK) return std::nullopt;
  return Text(text).get();
}

// Moves the URL's login into the fields for it. No message repeats the URL, which may hold a password.
Options split_login(Options options) {
  const Handle<CURLU, curl_url_cleanup> url(curl_url());
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, options.url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = part(url.get(), CURLUPART_SCHEME).value_or("");
  // A password with a bare / ? or # passes for a port, with its rest in one of the later parts.
  if (!parsed || (scheme != "http" && scheme != "https") ||
      options.url.find_first_of("?#") != std::string::npos ||
      part(url.get(), CURLUPART_PATH).value_or("").find('@') != std::string::npos) {
    throw UsageError(
        "write the URL as http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with any / ? # @ or space in the "
        "login percent-encoded");
  }
  options.user = part(url.get(), CURLUPART_USER, CURLU_URLDECODE).value_or(options.user);
  options.password = part(url.get(), CURLUPART_PASSWORD, CURLU_URLDECODE).value_or(options.password);
  curl_url_set(url.get(), CURLUPART_USER, nullptr, 0);
  curl_url_set(url.get(), CURLUPART_PASSWORD, nullptr, 0);
  options.url = part(url.get(), CURLUPART_URL).value();
  while (options.url.ends_with('/')) options.url.pop_back();
  return options;
}

HeaderList list_of(const std::vector<std::string>& headers) {
  // Without "Expect", a large body does not wait for the server's leave.
  HeaderList list(curl_slist_append(nullptr, "Expect:"));
  for (const std::string& header : headers) {
    if (header.find_first_of("\r\n") != std::string::npos) throw Error("an HTTP header holds a line break");
    if (!list || curl_slist_append(list.get(), header.c_str()) == nullptr) throw std::bad_alloc();
  }
  return list;
}

bool is_outage(CURLcode code) {
  constexpr std::array kOutages = {CURLE_COULDNT_RESOLVE_PROXY,
                                   CURLE_COULDNT_RESOLVE_HOST,
                                   CURLE_COULDNT_CONNECT,
                                   CURLE_OPERATION_TIMEDOUT,
                                   CURLE_SSL_CONNECT_ERROR,
                                   CURLE_SEND_ERROR,
                                   CURLE_RECV_ERROR,
                                   CURLE_GOT_NOTHING,
                                   CURLE_PARTIAL_FILE,
                                   CURLE_HTTP2,
                                   CURLE_HTTP2_STREAM};
  return std::ranges::find(kOutages, code) != kOutages.end();
}

// One request under way. Its callbacks keep an exception, which must not pass through libcurl.
struct Transfer {
  CURL* curl;
  const Options& options;
  const Request& request;
  const Task& task;
  Response response;
  std::exception_ptr failure;

  void note_status() {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
  }

  void note_headers() {
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));) {
      std::string name = header->name;
      for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      response.headers[name] = header->value;
    }
  }

  void take(std::string_view piece) {
    note_status();
    if (request.on_body && response.ok()) {
      request.on_body(piece);
    } else if (response.body.size() + piece.size() <= options.most_bytes) {
      response.body += piece;
    } else {
      throw Error("{} answered with more than {} bytes", options.url, options.most_bytes);
    }
  }

  static std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.take({data, size});
      return size;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  // Called at least once a second.
  static int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Transfer*>(self)->task.stop_requested() ? 1 : 0;
  }
};

}  // namespace

struct Client::State {
  Options options;
  std::array<char, CURL_ERROR_SIZE> reason{};
  Handle<CURL, curl_easy_cleanup> curl;

  template <typename Value>
  void set(CURLoption option, Value value) const {
    const CURLcode code = curl_easy_setopt(curl.get(), option, value);
    if (code != CURLE_OK)
      throw Error("cannot set up a request to {}: {}", options.url, curl_easy_strerror(code));
  }

  // Forgets the last request, and keeps its connection.
  void reset() {
    curl_easy_reset(curl.get());
    reason[0] = '\0';
    set(CURLOPT_ERRORBUFFER, reason.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "notestream");
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.timeout.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME,
        static_cast<long>(std::chrono::ceil<std::chrono::seconds>(options.timeout).count()));
    if (!options.user.empty() || !options.password.empty()) {
      set(CURLOPT_USERNAME, options.user.c_str());
      set(CURLOPT_PASSWORD, options.password.c_str());
    }
    if (options.direct) set(CURLOPT_PROXY, "");
    if (!options.ca_file.empty()) {
      set(CURLOPT_CAINFO, options.ca_file.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
  }
};

Client::Client(const Options& options) : state_(std::make_unique<State>()) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) state_->curl.reset(curl_easy_init());
  if (!state_->curl) throw Error("cannot start libcurl");
  state_->options = split_login(options);
}

Client::~Client() = default;

Response Client::send(const Request& request, const Task& task) {
  task.throw_if_stopped();
  // Anything else would continue the host's name.
  if (!request.path.starts_with('/')) throw Error("a path below {} must begin with /", where());
  State& state = *state_;
  Transfer transfer{.curl = state.curl.get(), .options = state.options, .request = request, .task = task};
  const HeaderList headers = list_of(request.headers);

  state.reset();
  state.set(CURLOPT_URL, (where() + request.path).c_str());
  state.set(CURLOPT_HTTPHEADER, headers.get());
  if (request.method == "HEAD") {
    state.set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    state.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    state.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    state.set(CURLOPT_POSTFIELDS, request.body.data());
  }
  state.set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
  state.set(CURLOPT_WRITEDATA, &transfer);
  state.set(CURLOPT_XFERINFOFUNCTION, &Transfer::on_progress);
  state.set(CURLOPT_XFERINFODATA, &transfer);
  state.set(CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(state.curl.get());
  // libcurl may report progress while it closes the connection, when the transfer is gone.
  state.set(CURLOPT_NOPROGRESS, 1L);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code != CURLE_OK) {
    task.throw_if_stopped();
    const std::string reason =
        printable(state.reason[0] != '\0' ? state.reason.data() : curl_easy_strerror(code));
    if (is_outage(code)) throw TransientError("no answer from {}: {}", where(), reason);
    throw Error("cannot talk to {}: {}", where(), reason);
  }
  transfer.note_status();
  transfer.note_headers();
  return std::move(transfer.response);
}

const std::string& Client::where() const { return state_->options.url; }

std::string Client::printable(std::string text) const {
  constexpr std::string_view kMask = "***";
  constexpr std::size_t kLongest = 400;
  const std::string& password = state_->options.password;
  for (std::size_t at = 0; !password.empty() && (at = text.find(password, at)) < kLongest;
       at += kMask.size()) {
    text.replace(at, password.size(), kMask);
  }
  if (text.size() > kLongest) text.replace(kLongest, std::string::npos, "...");
  std::ranges::replace_if(text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return text;
}

std::string escape(std::string_view text) {
  if (text.empty()) return {};  // libcurl takes a length of 0 for "measure it".
  const Text escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace notestream::http
