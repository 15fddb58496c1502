#include "tests/support/domino/rest_front.h"

#include <httplib.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <thread>

#include "base/error.h"
#include "base/handle.h"
#include "tests/support/domino/openapi.h"
#include "tests/support/domino/rest_api.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

constexpr std::string_view kBasePath = "/api/v1";
constexpr const char* kHost = "127.0.0.1";
// Each open connection keeps one.
constexpr std::size_t kThreads = 32;

// Self-signed, for loopback and a day.
struct Certificate {
  explicit Certificate(const std::filesystem::path& file) {
    X509* x509 = certificate.get();
    X509_set_version(x509, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(x509), 1);
    X509_gmtime_adj(X509_getm_notBefore(x509), -3600);
    X509_gmtime_adj(X509_getm_notAfter(x509), 86400);
    X509_set_pubkey(x509, key.get());
    X509_NAME* name = X509_get_subject_name(x509);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>(kHost), -1,
                               -1, 0);
    X509_set_issuer_name(x509, name);
    const Handle<X509_EXTENSION, X509_EXTENSION_free> address(
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1"));
    X509_add_ext(x509, address.get(), -1);
    const Handle<BIO, BIO_free> out(BIO_new_file(file.c_str(), "w"));
    if (X509_sign(x509, key.get(), EVP_sha256()) == 0 || !out || PEM_write_bio_X509(out.get(), x509) == 0) {
      throw Error("cannot make a certificate in {}", file.string());
    }
  }

  Handle<EVP_PKEY, EVP_PKEY_free> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  Handle<X509, X509_free> certificate{X509_new()};
};

}  // namespace

std::string RestRequest::parameter(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

struct RestFront::Parts {
  Parts(Domino& served, RestOptions options) : domino(served), api(served, std::move(options)) {}

  RestReply answer(const RestRequest& request, const std::string& violation);
  void serve(const httplib::Request& in, httplib::Response& out);

  Domino& domino;
  // Under the Domino's mutex.
  RestApi api;
  std::map<std::string, std::uint64_t> requests;
  std::vector<std::string> violations;

  std::string user = domino.user;
  std::string password = domino.password;
  std::string scope = api.options().scope;
  TempFolder folder;
  Certificate identity{folder / "ca.pem"};
  httplib::SSLServer server{identity.certificate.get(), identity.key.get()};
  int port = 0;
  std::thread listener;
};

RestReply RestFront::Parts::answer(const RestRequest& request, const std::string& violation) {
  std::unique_lock lock(domino.mutex);
  ++requests[request.path];
  if (!violation.empty()) return rest_error(400, violations.emplace_back(violation));
  const auto delay = api.options().delay;
  const auto intercept = api.options().intercept;
  lock.unlock();
  std::this_thread::sleep_for(delay);
  if (auto reply = intercept ? intercept(request) : std::nullopt) return *std::move(reply);
  lock.lock();
  return domino.down ? RestReply{.status = 503, .broken = true} : api.answer(request);
}

void RestFront::Parts::serve(const httplib::Request& in, httplib::Response& out) {
  const bool basis = in.path.starts_with(kBasePath);
  const bool inside = basis || in.path.starts_with("/api/setup-v1/");
  const RestRequest request{.method = in.method,
                            .path = in.path.substr(basis ? kBasePath.size() : 0),
                            .query = in.params,
                            .body = in.body,
                            .content_type = in.get_header_value("Content-Type"),
                            .authorization = in.get_header_value("Authorization")};
  const auto reply = std::make_shared<RestReply>(answer(
      request, inside ? openapi_violation(request) : fmt::format("{} is not below {}", in.path, kBasePath)));
  out.status = reply->status;
  // With a charset the library does not compress, which would make the double slow.
  const std::string type =
      reply->content_type + (reply->content_type == "application/json" ? "; charset=utf-8" : "");
  if (!reply->more && !reply->broken) {
    out.set_content(reply->body, type);
    return;
  }
  out.set_chunked_content_provider(type, [this, reply](std::size_t, httplib::DataSink& sink) {
    bool more = false;
    if (reply->more) {
      const std::scoped_lock lock(domino.mutex);
      if (domino.down) return false;
      more = reply->more(reply->body);
    }
    if (!reply->body.empty() && !sink.write(reply->body.data(), reply->body.size())) return false;
    reply->body.clear();
    if (!more && !reply->broken) sink.done();
    return more || !reply->broken;
  });
}

RestFront::RestFront(Domino& domino, RestOptions options)
    : parts_(std::make_unique<Parts>(domino, std::move(options))) {
  httplib::Server& server = parts_->server;
  const httplib::Server::Handler handler = [this](const httplib::Request& in, httplib::Response& out) {
    parts_->serve(in, out);
  };
  constexpr const char* kAnyPath = R"([\s\S]*)";
  server.Get(kAnyPath, handler)
      .Post(kAnyPath, handler)
      .Put(kAnyPath, handler)
      .Patch(kAnyPath, handler)
      .Delete(kAnyPath, handler);
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // Stopping waits for idle connections to time out.
  server.set_tcp_nodelay(true).set_keep_alive_max_count(SIZE_MAX).set_keep_alive_timeout(1).set_write_timeout(
      60);
  // Without the library's SO_REUSEPORT, by which two fronts could share a port.
  server.set_socket_options([](socket_t) {});
  parts_->port = server.bind_to_any_port(kHost);
  if (parts_->port < 0) throw Error("cannot listen on {}", kHost);
  parts_->listener = std::thread([&server] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();
}

RestFront::~RestFront() {
  parts_->server.stop();
  parts_->listener.join();
  if (parts_->violations.empty()) return;
  // A destructor cannot throw, and the benchmarks have no test framework to tell.
  for (const std::string& violation : parts_->violations)
    std::cerr << "against the OpenAPI file: " << violation << '\n';
  parts_.reset();
  std::abort();
}

std::vector<std::string> RestFront::arguments() const {
  return {fmt::format("domino+https://{}:{}/{}", kHost, parts_->port, parts_->scope), "--ca-file", ca_file(),
          "--user", parts_->user};
}

std::vector<std::string> RestFront::environment() const {
  return {"NOTESTREAM_PASSWORD=" + parts_->password};
}

std::string RestFront::base_url() const {
  return fmt::format("https://{}:{}{}", kHost, parts_->port, kBasePath);
}

std::filesystem::path RestFront::ca_file() const { return parts_->folder / "ca.pem"; }

void RestFront::configure(const std::function<void(RestOptions&)>& change) {
  const std::scoped_lock lock(parts_->domino.mutex);
  change(parts_->api.change_options());
}

void RestFront::restart() {
  const std::scoped_lock lock(parts_->domino.mutex);
  parts_->api.restart();
}

std::uint64_t RestFront::requests(const std::string& path) const {
  const std::scoped_lock lock(parts_->domino.mutex);
  std::uint64_t total = 0;
  for (const auto& [seen, count] : parts_->requests) total += seen.starts_with(path) ? count : 0;
  return total;
}

std::uint64_t RestFront::failed_logins() const {
  const std::scoped_lock lock(parts_->domino.mutex);
  return parts_->api.failed_logins();
}

std::vector<std::string> RestFront::take_violations() {
  const std::scoped_lock lock(parts_->domino.mutex);
  return std::exchange(parts_->violations, {});
}

}  // namespace notestream::testing
