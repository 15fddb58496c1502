#include "app/agent/web/server.h"

#include <httplib.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "app/agent/web/embedded.h"
#include "app/agent/web/health.h"
#include "app/agent/web/history.h"
#include "app/agent/web/listener.h"
#include "app/agent/web/metrics.h"
#include "base/log.h"

namespace notestream::app {
namespace {

using Clock = Listener::Clock;

struct Answer {
  std::string body;
  const char* type = "text/plain; charset=utf-8";
  int status = 200;
};

Answer refusal(int status, std::string_view reason) {
  return {.body = fmt::format("{}\n", reason), .status = status};
}

// HTTP without sockets: from the bytes of a request to those of its response.
class Protocol : httplib::Server {
 public:
  explicit Protocol(std::function<Answer(const httplib::Request&)> answer) {
    set_default_headers({{"Content-Security-Policy",
                          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                          "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                          "require-trusted-types-for 'script'"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Cache-Control", "no-store"},
                         {"Allow", "GET, HEAD"}});
    set_pre_routing_handler([answer = std::move(answer)](const httplib::Request& in, httplib::Response& out) {
      const Answer given = answer(in);
      out.status = given.status;
      out.set_content(given.body, given.type);
      return HandlerResponse::Handled;
    });
  }

  std::string respond(std::string_view head) {
    httplib::detail::BufferStream stream;
    stream.write(head.data(), head.size());
    bool closed = false;
    // Compression and ranges would let a client choose how much work its answer is.
    process_request(stream, true, closed, [](httplib::Request& request) {
      request.headers.erase("Accept-Encoding");
      request.ranges.clear();
    });
    return stream.get_buffer().substr(head.size());
  }
};

}  // namespace

class WebServer::Impl {
 public:
  Impl(const ListenAddress& address, const Board& board)
      : board_(board), own_name_(address.host), listener_(address) {
    log::info("listening on http://{}/", listener_.address().text());
    if (!local_) log::warn("the status has no password: whoever reaches this port can read it");
  }
  ~Impl() { listener_.close(); }

 private:
  void run() {
    const Listener::Responder respond = [this](std::string_view head) { return protocol_.respond(head); };
    for (bool open = true; open;) {
      try {
        open = listener_.serve_until(Clock::now() + History::kInterval, respond);
        if (open) history_.add(seconds(), board_.snapshot());
      } catch (const std::exception& error) {
        log::error("cannot serve the status: {}", error.what());
      }
    }
  }

  Answer answer(const httplib::Request& request) const {
    // A web site can point its own name at 127.0.0.1, and read from a visitor's browser what is served there.
    // Every browser sends a Host; the health checks of some proxies do not.
    if (local_ && request.has_header("Host") &&
        !names_this_machine(request.get_header_value("Host"), own_name_)) {
      return refusal(403, "this address answers only to localhost and to loopback addresses");
    }
    if (request.method != "GET" && request.method != "HEAD")
      return refusal(405, "only GET and HEAD are served");

    const std::string& path = request.path;
    if (path == "/") return {std::string(embedded::kHtml), "text/html; charset=utf-8"};
    if (path == "/page.css") return {std::string(embedded::kStyle), "text/css; charset=utf-8"};
    if (path == "/page.js") return {std::string(embedded::kScript), "text/javascript; charset=utf-8"};
    if (path == "/status.json")
      return {status_json(board_.snapshot(), board_.problems()), "application/json"};
    if (path == "/agent.json") return {agent_json(), "application/json"};
    if (path == "/metrics") {
      const AgentFacts facts{.started = started_, .healthy = healthy(), .problems = board_.problems().size()};
      return {metrics_text(board_.snapshot(), facts), "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (path != "/healthz" && path != "/readyz") {
      return refusal(404, "not found: try /, /status.json, /metrics, /healthz or /readyz");
    }
    if (!healthy()) return refusal(503, "the scheduler is stuck");
    if (path == "/readyz" && everything_fails(board_.snapshot()))
      return refusal(503, "every source is failing");
    return {"ok\n"};
  }

  // What the page shows beside the sources. It takes the time from here, as a browser's clock may be wrong.
  std::string agent_json() const {
    auto history = nlohmann::json::array();
    const auto tenths = [](double value) { return std::round(value * 10) / 10; };
    const double present = seconds();
    for (const History::Sample& sample : history_.samples()) {
      history.push_back({{"age", tenths(present - sample.seconds)},
                         {"captured", tenths(sample.captured)},
                         {"applied", tenths(sample.applied)},
                         {"lag", sample.lag}});
    }
    const nlohmann::json agent{{"version", embedded::kVersion},
                               {"started", Time::of(started_).text()},
                               {"time", Time::of(now()).text()},
                               {"healthy", healthy()},
                               {"history", std::move(history)}};
    return agent.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  bool healthy() const { return board_.last_tick() > Clock::now() - kLongestSilence; }
  double seconds() const { return std::chrono::duration<double>(Clock::now() - began_).count(); }

  const Board& board_;
  const std::string own_name_;
  const Instant started_ = now();
  const Clock::time_point began_ = Clock::now();
  Listener listener_;
  const bool local_ = is_loopback(listener_.address().host);
  History history_;
  Protocol protocol_{[this](const httplib::Request& request) { return answer(request); }};
  std::jthread thread_{[this] { run(); }};  // Last: it uses all the others.
};

WebServer::WebServer(const std::string& listen, const Board& board)
    : impl_(std::make_unique<Impl>(ListenAddress::parse(listen), board)) {}

WebServer::~WebServer() = default;

}  // namespace notestream::app
