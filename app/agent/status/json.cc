// The status as JSON. The files in the state folder spell a source and a target as `status --json` does.

#include <nlohmann/json.hpp>

#include "app/agent/status/record.h"

namespace notestream::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json json_of(std::uint64_t count) { return count; }
Json json_of(Instant instant) { return Time::of(instant).text(); }

Json json_of(const Progress& progress) {
  return {{"done", progress.done}, {"total", progress.total == 0 ? Json() : Json(progress.total)}};
}

Json json_of(const Failure& failure) {
  return {{"time", json_of(failure.time)}, {"message", failure.message}, {"unids", failure.unids}};
}

template <typename T>
Json json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : Json();
}

Json json_of(const cdc::Changes& changes) {
  return {{"created", changes.created}, {"updated", changes.updated}, {"deleted", changes.deleted}};
}

Json json_of(const PastRun& run) {
  Json json = {{"started", json_of(run.started)}, {"seconds", run.seconds}, {"succeeded", run.succeeded}};
  json.update(json_of(run.changes));
  json["failed"] = run.failed;
  return json;
}

Json offsets_of(const stream::Bookmark& bookmark) {
  Json json = Json::object();
  for (const auto& [partition, next] : bookmark.partitions) {
    json[std::to_string(static_cast<std::int32_t>(partition))] = static_cast<std::int64_t>(next.offset);
  }
  return json;
}

Json json_of(const TargetStatus& target) {
  return {{"target", target.target},
          {"state", phase_name(target.phase)},
          {"offsets", offsets_of(target.offsets)},
          {"lag", json_of(target.lag)},
          {"dead_letters", target.dead_letters},
          {"progress", json_of(target.progress)},
          {"applied", target.applied},
          {"last_success", json_of(target.last_success)},
          {"last_error", json_of(target.last_error)}};
}

Json json_of(const SourceStatus& source) {
  Json runs = Json::array();
  for (const PastRun& run : source.runs) runs.push_back(json_of(run));
  Json targets = Json::array();
  for (const TargetStatus& target : source.targets) targets.push_back(json_of(target));
  Json left;
  if (source.stubs_purged_at) {
    left = std::chrono::floor<std::chrono::seconds>(*source.stubs_purged_at - now()).count();
  }
  return {{"name", source.name},
          {"location", source.location.empty() ? Json() : Json(source.location)},
          {"state", phase_name(source.phase)},
          {"since", json_of(source.since)},
          {"last_success", json_of(source.last_success)},
          {"documents", json_of(source.documents)},
          {"progress", json_of(source.progress)},
          {"runs", std::move(runs)},
          {"last_error", json_of(source.last_error)},
          {"stubs_purged_at", json_of(source.stubs_purged_at)},
          {"stubs_purged_in_seconds", std::move(left)},
          {"changes", json_of(source.changes)},
          {"failed_runs", source.failed_runs},
          {"targets", std::move(targets)}};
}

void read(const Json& json, std::uint64_t& count) { json.get_to(count); }

void read(const Json& json, Instant& instant) {
  const auto time = Time::parse(json.get<std::string>());
  if (!time) throw Error("it has a wrong time");
  instant = time->instant();
}

void read(const Json& json, Phase& phase) {
  using enum Phase;
  for (const Phase known : {kWaiting, kWorking, kIdle, kFailing, kPaused, kStopped}) {
    phase = known;
    if (json.get<std::string>() == phase_name(known)) return;
  }
  throw Error("it has an unknown state");
}

void read(const Json& json, Progress& progress) {
  read(json.at("done"), progress.done);
  if (!json.at("total").is_null()) read(json.at("total"), progress.total);
}

void read(const Json& json, Failure& failure) {
  read(json.at("time"), failure.time);
  json.at("message").get_to(failure.message);
  json.at("unids").get_to(failure.unids);
}

template <typename T>
void read(const Json& json, std::optional<T>& value) {
  if (!json.is_null()) read(json, value.emplace());
}

void read(const Json& json, cdc::Changes& changes) {
  read(json.at("created"), changes.created);
  read(json.at("updated"), changes.updated);
  read(json.at("deleted"), changes.deleted);
}

void read(const Json& json, PastRun& run) {
  read(json.at("started"), run.started);
  json.at("seconds").get_to(run.seconds);
  json.at("succeeded").get_to(run.succeeded);
  read(json, run.changes);
  read(json.at("failed"), run.failed);
}

void read(const Json& log_id, const Json& offsets, stream::Bookmark& bookmark) {
  log_id.get_to(bookmark.log_id);
  for (const auto& [partition, offset] : offsets.items()) {
    bookmark.partitions[stream::Partition(std::stoi(partition))].offset =
        stream::Offset(offset.get<std::int64_t>());
  }
}

// What a source and a target have in common.
template <typename Status>
void read_standing(const Json& json, Status& status) {
  read(json.at("state"), status.phase);
  read(json.at("progress"), status.progress);
  read(json.at("last_success"), status.last_success);
  read(json.at("last_error"), status.last_error);
}

void read(const Json& json, DetectorRecord& record) {
  const Json& source = json.at("source");
  SourceStatus& status = record.status;
  read_standing(source, status);
  if (!source.at("location").is_null()) source.at("location").get_to(status.location);
  read(source.at("since"), status.since);
  read(source.at("documents"), status.documents);
  for (const Json& run : source.at("runs")) read(run, status.runs.emplace_back());
  read(source.at("changes"), status.changes);
  read(source.at("failed_runs"), status.failed_runs);
  if (const Json& days = json.at("purge_days"); !days.is_null())
    record.purge_interval.emplace(days.get<int>());
  read(json.at("log_id"), json.at("log_end"), record.log_end);
  json.at("agent").get_to(record.agent);
}

void read(const Json& json, TargetRecord& record) {
  const Json& target = json.at("target");
  TargetStatus& status = record.status;
  read_standing(target, status);
  target.at("target").get_to(status.target);
  read(json.at("log_id"), target.at("offsets"), status.offsets);
  read(target.at("lag"), status.lag);
  read(target.at("dead_letters"), status.dead_letters);
  read(target.at("applied"), status.applied);
  json.at("agent").get_to(record.agent);
}

void read(const Json& json, AgentRecord& record) {
  for (const Json& pair : json.at("successes"))
    read(pair.at(1), record.successes[pair.at(0).get<std::string>()]);
  json.at("problems").get_to(record.problems);
}

template <typename Record>
void decode_any(std::string_view text, Record& record) {
  try {
    const Json json = Json::parse(text);
    if (const auto format = json.at("format").get<std::int64_t>(); format > kFormat) {
      throw NewerFormat("it has format {}, and this program knows {}: upgrade notestream", format, kFormat);
    }
    read(json, record);
  } catch (const Json::exception&) {
    throw Error("it is damaged");
  } catch (const std::logic_error&) {
    throw Error("it has a wrong partition");
  }
}

}  // namespace

std::string status_json(const std::vector<SourceStatus>& sources) { return status_json(sources, {}); }

std::string status_json(const std::vector<SourceStatus>& sources, const std::vector<std::string>& problems) {
  Json list = Json::array();
  for (const SourceStatus& source : sources) list.push_back(json_of(source));
  return dump({{"sources", std::move(list)}, {"problems", problems}});
}

std::string encode(const DetectorRecord& record) {
  return dump({{"format", kFormat},
               {"agent", record.agent},
               {"source", json_of(record.status)},
               {"purge_days", record.purge_interval ? Json(record.purge_interval->count()) : Json()},
               {"log_id", record.log_end.log_id},
               {"log_end", offsets_of(record.log_end)}});
}

std::string encode(const TargetRecord& record) {
  return dump({{"format", kFormat},
               {"agent", record.agent},
               {"target", json_of(record.status)},
               {"log_id", record.status.offsets.log_id}});
}

std::string encode(const AgentRecord& record) {
  // Pairs, since an ordered object is searched for every key that is added.
  Json successes = Json::array();
  for (const auto& [key, time] : record.successes) successes.push_back(Json::array({key, json_of(time)}));
  return dump({{"format", kFormat}, {"successes", std::move(successes)}, {"problems", record.problems}});
}

void decode(std::string_view text, DetectorRecord& record) { decode_any(text, record); }
void decode(std::string_view text, TargetRecord& record) { decode_any(text, record); }
void decode(std::string_view text, AgentRecord& record) { decode_any(text, record); }

}  // namespace notestream::app
