#include "base/http.h"

#include <catch2/catch.hpp>
#include <thread>

#include "tests/support/http_double.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using http::Client;
using namespace std::chrono_literals;

TEST_CASE("HTTP requests share a connection and nothing else") {
  const HttpDouble server;
  const Task task;
  Client client({.url = server.url("agent:a%2Fb@") + "/", .user = "other", .password = "other"});
  CHECK(client.where() == server.url());
  const std::string port = client.send({.path = "/port"}, task).body;
  CHECK(client
            .send({.method = "PUT",
                   .path = "/echo/" + http::escape("a /?"),
                   .headers = {"X-Test: 1"},
                   .body = "text"},
                  task)
            .body == "PUT /echo/a%20%2F%3F agent:a/b 1 text");
  CHECK(client.send({.path = "/echo"}, task).body == "GET /echo agent:a/b None ");
  CHECK(client.send({.path = "/port"}, task).body == port);
  CHECK(client.printable("wrong:\na/b") == "wrong: ***");

  const http::Response moved = client.send({.path = "/bytes/302/0"}, task);
  CHECK(moved.status == 302);
  CHECK(moved.headers.at("location") == "/echo");
  CHECK_THROWS_WITH(client.send({.path = "/echo", .headers = {"A: b\r\nC: d"}}, task),
                    Contains("line break"));
}

TEST_CASE("an HTTP body is streamed, or kept up to a limit") {
  const HttpDouble server;
  const Task task;
  Client client({.url = server.url(), .most_bytes = 100});
  std::size_t size = 0;
  const auto count = [&size](std::string_view piece) { size += piece.size(); };
  CHECK(client.send({.path = "/bytes/200/1000000", .on_body = count}, task).body.empty());
  CHECK(client.send({.path = "/bytes/404/3", .on_body = count}, task).body == "xxx");
  CHECK(size == 1'000'000);
  CHECK_THROWS_WITH(client.send({.path = "/bytes/200/101"}, task), Contains("more than 100 bytes"));
  CHECK_THROWS_WITH(
      client.send({.path = "/echo", .on_body = [](std::string_view) { throw Error("full"); }}, task), "full");
  CHECK(client.send({.path = "/bytes/200/100"}, task).body.size() == 100);
}

TEST_CASE("an HTTP outage is transient, and a stop ends a wait") {
  const HttpDouble server;
  const ClosedPort closed;
  const Task task;
  CHECK_THROWS_AS(Client({.url = "http://" + closed.address()}).send({.path = "/"}, task), TransientError);
  CHECK_THROWS_AS(Client({.url = server.url()}).send({.path = "/cut"}, task), TransientError);
  CHECK_THROWS_AS(Client({.url = server.url(), .timeout = 1s}).send({.path = "/stall"}, task),
                  TransientError);

  std::stop_source stop;
  const std::jthread stopper([&stop] {
    std::this_thread::sleep_for(200ms);
    stop.request_stop();
  });
  CHECK_THROWS_AS(
      Client({.url = server.url(), .timeout = 1h}).send({.path = "/stall"}, Task(stop.get_token())), Stopped);
}

TEST_CASE("HTTPS needs a trusted certificate of the server's name") {
  const HttpDouble server("IP:127.0.0.1");
  const HttpDouble misnamed("DNS:registry.example");
  const auto get = [](const http::Options& options) {
    return Client(options).send({.path = "/echo"}, Task());
  };
  CHECK(get({.url = server.url(), .ca_file = server.certificate()}).ok());
  CHECK_THROWS_WITH(get({.url = server.url("agent:hunter2@")}),
                    Contains("certificate") && !Contains("hunter2"));
  CHECK_THROWS_WITH(get({.url = misnamed.url(), .ca_file = misnamed.certificate()}),
                    Contains("subject name"));
}

TEST_CASE("a wrong URL is refused without being repeated") {
  const std::string url = GENERATE("", "agent:hunter2@127.0.0.1", "ftp://agent:hunter2@127.0.0.1",
                                   "http://127.0.0.1:1/hunter2@127.0.0.1",
                                   "http://127.0.0.1:1#hunter2@127.0.0.1", "http://127.0.0.1/?key=hunter2");
  CHECK_THROWS_WITH(Client({.url = url}), Contains("write the URL as") && !Contains("hunter2"));
}

}  // namespace
}  // namespace notestream::testing
