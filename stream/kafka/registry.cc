#include "stream/kafka/registry.h"

#include <cstdlib>
#include <limits>
#include <nlohmann/json.hpp>

#include "stream/framing.h"

namespace notestream::stream::kafka {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kSchema =
#include "notestream/v1/change.proto.inc"
    ;

constexpr const char* kUserVariable = "NOTESTREAM_SCHEMA_REGISTRY_USER";
constexpr const char* kPasswordVariable = "NOTESTREAM_SCHEMA_REGISTRY_PASSWORD";

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Null unless the body is a JSON object with that member.
Json member(const http::Response& response, const char* name) {
  Json body = Json::parse(response.body, nullptr, false);
  return body.contains(name) ? std::move(body[name]) : Json();
}

std::string advice(int status) {
  switch (status) {
    case 401:
      return fmt::format("put a valid login in the URL, or in {} and {}", kUserVariable, kPasswordVariable);
    case 403:
    case 422:
      return "ask its owner to allow that, or to register this version's change.proto there as PROTOBUF";
    case 409:
      return "the subject holds a schema that this one conflicts with, so choose another --name, or ask the "
             "registry's owner";
    default:
      return "check --schema-registry";
  }
}

[[noreturn]] void fail(const http::Client& client, std::string_view action, const std::string& subject,
                       const http::Response& response) {
  const Json message = member(response, "message");
  const std::string what = fmt::format(
      "the schema registry at {} did not {} {} (HTTP {}{})", client.where(), action, subject, response.status,
      message.is_string() ? ": " + client.printable(message.get<std::string>()) : "");
  if (response.outage()) throw TransientError("{}", what);
  throw Error("{}: {}", what, advice(response.status));
}

http::Response post_schema(http::Client& client, std::string path, const Task& task) try {
  // The schema's one import, timestamp.proto, is built into registries and needs no reference.
  return client.send({.method = "POST",
                      .path = std::move(path),
                      .headers = {"Content-Type: application/vnd.schemaregistry.v1+json"},
                      .body = Json{{"schemaType", "PROTOBUF"}, {"schema", kSchema}}.dump()},
                     task);
} catch (const TransientError& error) {
  throw TransientError("schema registry: {}", error.what());
} catch (const Error& error) {
  throw Error("schema registry: {}; check --schema-registry and --schema-registry-ca", error.what());
}

SchemaId schema_id(const http::Client& client, const http::Response& response) {
  const Json id = member(response, "id");
  if (!id.is_number_unsigned() || id.get<std::uint64_t>() > std::numeric_limits<std::int32_t>::max()) {
    throw Error("{} answered without a schema ID: check --schema-registry", client.where());
  }
  return SchemaId{id.get<std::uint32_t>()};
}

SchemaId register_schema(http::Client& client, const std::string& subject, const Task& task) {
  const std::string path = "/subjects/" + http::escape(subject);
  http::Response response = post_schema(client, path + "/versions", task);
  if (response.status >= 400 && !response.outage()) {
    // A login that may only read, or a read-only registry, can still find a schema that its owner put there.
    http::Response found = post_schema(client, path, task);
    if (found.ok() || found.outage()) response = std::move(found);
  }
  if (!response.ok()) fail(client, "register", subject, response);
  return schema_id(client, response);
}

}  // namespace

Registry::Registry(const Settings& settings) : subject_(settings.topic() + "-value") {
  const LogOptions& options = settings.options();
  if (options.schema_registry.empty()) return;
  try {
    client_.emplace(http::Options{.url = options.schema_registry,
                                  .user = from_environment(kUserVariable),
                                  .password = from_environment(kPasswordVariable),
                                  .ca_file = options.schema_registry_ca,
                                  .timeout = options.timeout,
                                  .most_bytes = std::size_t{1} << 20U});
  } catch (const UsageError& error) {
    throw UsageError("--schema-registry: {}", error.what());
  }
}

std::string Registry::value_prefix(const Task& task) {
  const std::lock_guard lock(mutex_);
  if (client_ && prefix_.empty()) prefix_ = frame_prefix(register_schema(*client_, subject_, task));
  return prefix_;
}

Finding Registry::examine(const Task& task) {
  constexpr int kNoSuchSubject = 40401;
  constexpr int kNoSuchSchema = 40403;
  const std::lock_guard lock(mutex_);
  if (!client_) return {"schema", "no registry is used"};
  const http::Response response = post_schema(*client_, "/subjects/" + http::escape(subject_), task);
  const std::string where = fmt::format("{} at {}", subject_, client_->where());
  if (response.ok()) {
    return {"schema",
            fmt::format("{} has ID {}", where, static_cast<std::uint32_t>(schema_id(*client_, response)))};
  }
  const Json code = member(response, "error_code");
  if (code == kNoSuchSubject) return {"schema", where + " is not registered yet"};
  if (code != kNoSuchSchema) fail(*client_, "look up", subject_, response);
  return {"schema", where + " holds another schema", Finding::Level::kWarning,
          "the next run adds this one if they are compatible; otherwise choose another --name"};
}

}  // namespace notestream::stream::kafka
