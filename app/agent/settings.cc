#include "app/agent/settings.h"

#include <array>

#include "app/agent/mapping_file.h"
#include "app/agent/values.h"
#include "app/agent/web/address.h"
#include "base/secret.h"
#include "sinks/database.h"
#include "stream/kafka/properties.h"

namespace notestream::app {
namespace {

using Text = const std::string&;

Hundredths parse_hundredths(Text text) { return std::chrono::ceil<Hundredths>(parse_duration(text)); }

void set_kafka_property(Settings& settings, Text text) {
  stream::kafka::set_property(settings.log.kafka_properties, text);
}

void read_kafka_config(Settings& settings, Text text) {
  const std::string brokers = stream::kafka::add_properties(settings.log.kafka_properties, text);
  if (settings.log.brokers.empty()) settings.log.brokers = brokers;
}

void set_on_delete(Settings& settings, Text text) {
  using sinks::OnDelete;
  settings.sink.on_delete = parse_choice<OnDelete>(
      text, {{"null", OnDelete::kNull}, {"delete", OnDelete::kDelete}, {"keep", OnDelete::kKeep}});
}

void set_format(Settings& settings, Text text) {
  using enum ExportFormat;
  settings.format = parse_choice<ExportFormat>(
      text, {{"eml", kEml}, {"files", kFiles}, {"profiles", kProfiles}, {"xlsx", kXlsx}});
}

void set_log_level(Settings& settings, Text text) {
  settings.log_level = parse_choice<const char*>(text, {{"trace", "trace"},
                                                        {"debug", "debug"},
                                                        {"info", "info"},
                                                        {"warn", "warning"},
                                                        {"warning", "warning"},
                                                        {"error", "error"},
                                                        {"critical", "critical"},
                                                        {"off", "off"}});
}

void set_listen(Settings& settings, Text text) {
  ListenAddress::parse(text);
  settings.service.listen = text;
}

void set_interval(Settings& settings, Text text) {
  settings.interval = parse_duration(text);
  if (settings.interval.count() == 0) throw UsageError("it must be 1ms or more");
}

// An empty value is most often a shell variable that was not set, and must not select the default.
std::string required(Text text) {
  if (text.empty()) throw UsageError("the value is empty");
  return text;
}

void set_analyzed_target(Settings& settings, Text text) {
  if (!settings.analyze.target.empty() && settings.analyze.target != text) {
    throw UsageError("it names the target, so leave out --to");
  }
  if (!sinks::is_bare_scheme(required(text))) sinks::check_target_url(text);
  settings.analyze.target = text;
}

void set_mapping(Settings& settings, Text text) {
  settings.sink.mapping = std::make_shared<sinks::Mapping>(read_mapping(required(text)));
}

// Other users of the machine can read a command line.
void set_password(Settings& settings, Text text) {
  if (!text.starts_with("env:") && !text.starts_with("file:")) {
    throw UsageError("write env:NAME or file:PATH, not the password itself");
  }
  settings.source.password = resolve_secret(text);
}

// The whole text counts too, since a form's name can hold a comma.
void append_list(std::vector<std::string>& list, Text text) {
  list.push_back(required(text));
  if (text.find_first_of(",;") == std::string::npos) return;
  for (std::size_t start = 0; (start = text.find_first_not_of(" ,;", start)) != std::string::npos;) {
    const std::size_t end = text.find_first_of(",;", start);
    const std::string part = text.substr(start, end - start);
    list.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
    start = end;
  }
}

void append_unids(Settings& settings, Text text) {
  std::vector<std::string> parts;
  append_list(parts, text);
  if (parts.size() > 1) parts.erase(parts.begin());
  for (const std::string& part : parts) {
    const auto unid = Unid::parse(part);
    if (!unid) throw UsageError("'{}' is not a UNID, which has 32 hex digits", part);
    settings.verify.unids.push_back(*unid);
  }
}

const auto kSettings = std::to_array<Setting>({
    {"name", kState | kAnalyze, "NAME", "The source's name (default: its file name without the ending)",
     [](Settings& s, Text text) { s.name = required(text); }},
    {"to", kSink | kStatus, "URL", "The target: sqlite:FILE, postgresql://, sqlserver:// or mysql://",
     [](Settings& s, Text text) { s.sink.url = required(text); }},
    {"follow", kFollow, "", "Keep running, and deliver each change as it comes",
     [](Settings& s, Text text) { s.follow = parse_switch(text); }, false, "f"},
    {"state", kState, "DIR", "The folder for checkpoints and the embedded log (default: .notestream)",
     [](Settings& s, Text text) { s.state = required(text); }},
    {"brokers", kLog, "LIST", "Kafka's brokers, as host:port,... (default: the embedded log)",
     [](Settings& s, Text text) { s.log.brokers = required(text); }},
    {"kafka", kLog, "KEY=VALUE", "A librdkafka property", set_kafka_property, true, "X"},
    {"schema-registry", kDetector | kVerify, "URL",
     "Register the schema there, and frame events in Confluent's format",
     [](Settings& s, Text text) { s.log.schema_registry = required(text); }},
    {"schema-registry-ca", kDetector | kVerify, "FILE",
     "The certificates to trust for it (default: the system's)",
     [](Settings& s, Text text) { s.log.schema_registry_ca = required(text); }},
    {"kafka-config", kLog, "FILE", "librdkafka properties, one a line; -X overrides them", read_kafka_config},
    {"partitions", kDetector, "COUNT", "Of a topic that has to be created (default: 6)",
     [](Settings& s, Text text) {
       s.log.partitions = static_cast<std::int32_t>(parse_count(text, 1, 10'000));
     }},
    {"compact-after", kDetector, "DURATION", "Keep superseded events at least this long (default: 7d)",
     [](Settings& s, Text text) { s.log.compact_after = parse_duration(text); }},
    {"from", kPosition, "POSITION", "beginning, an offset, partition:offset,... or a time; for tail also end",
     [](Settings& s, Text text) { s.from = stream::parse_position(text); }},
    {"heartbeats", kTail, "", "Print heartbeats too",
     [](Settings& s, Text text) { s.heartbeats = parse_switch(text); }},
    {"on-delete", kSink, "null|delete|keep", "What a deletion does to its row (default: null)",
     set_on_delete},
    {"no-ddl", kSink, "", "Never create or change a table: stop and name what is lacking",
     [](Settings& s, Text text) { s.sink.change_tables = !parse_switch(text); }},
    {"all-text", kSink | kAnalyze, "", "Every item without a pinned type gets a text column",
     [](Settings& s, Text text) { s.all_text = parse_switch(text); }},
    {"design-columns", kDesigns, "", "Columns for every field of each form's design, even when always empty",
     [](Settings& s, Text text) { s.design_columns = parse_switch(text); }},
    {"to", kAnalyze, "URL", "Plan for this target, or for a kind of them: postgresql:// (default: sqlite:)",
     set_analyzed_target},
    {"ddl", kAnalyze, "URL", "The same, and print only the statements that prepare it",
     [](Settings& s, Text text) {
       set_analyzed_target(s, text);
       s.analyze.ddl = true;
     }},
    {"out", kAnalyze, "FILE", "Write the result as a mapping to edit, into a new .xlsx or .csv file",
     [](Settings& s, Text text) { s.out = required(text); }},
    {"drop-constant", kAnalyze, "", "That mapping leaves out the items that are always empty or the same",
     [](Settings& s, Text text) { s.analyze.drop_constant = parse_switch(text); }},
    {"mapping", kSink | kAnalyze, "FILE",
     "Which forms and items to keep, and their names and types, as .xlsx or CSV", set_mapping},
    {"complete", kSource, "", "The DXL export holds every document, so delete those that it lacks",
     [](Settings& s, Text text) { s.source.complete = parse_switch(text); }},
    {"user", kSource, "NAME", "The login on a Domino REST server",
     [](Settings& s, Text text) { s.source.user = required(text); }},
    {"password", kSource, "env:NAME|file:PATH",
     "Of that login, or of the Notes ID (default: env:NOTESTREAM_PASSWORD)", set_password},
    {"timeout", kSource, "DURATION", "How long a Domino server may make no progress (default: 5m)",
     [](Settings& s, Text text) { s.source.timeout = parse_duration(text); }},
    {"notes-dir", kSource, "DIR", "The folder of libnotes.so (default: /opt/hcl/domino/notes/latest/linux)",
     [](Settings& s, Text text) { s.source.notes.program_folder = required(text); }},
    {"notes-ini", kSource, "FILE", "The notes.ini for that library (default: the one that it finds)",
     [](Settings& s, Text text) { s.source.notes.ini_file = required(text); }},
    {"id-file", kSource, "FILE", "The Notes ID to log in with (default: the one that notes.ini names)",
     [](Settings& s, Text text) { s.source.notes.id_file = required(text); }},
    {"ca-file", kSource, "FILE", "The certificates to trust for a Domino REST server, as PEM",
     [](Settings& s, Text text) { s.source.rest.ca_file = required(text); }},
    {"mode", kSource, "NAME", "The schema's form mode in which documents are read (default: default)",
     [](Settings& s, Text text) { s.source.rest.mode = required(text); }},
    {"parallel", kSource, "COUNT", "Reads under way at once on a Domino REST server (default: 4)",
     [](Settings& s, Text text) { s.source.rest.parallel = static_cast<int>(parse_count(text, 1, 32)); }},
    {"execute", kDetector, "AGENT", "A Notes agent to run after each run that delivered changes",
     [](Settings& s, Text text) { s.detector.execute = required(text); }},
    {"select", kFilter, "FORMULA", "A Notes selection formula",
     [](Settings& s, Text text) { s.filter.select = required(text); }},
    {"select-ignore-case", kFilter, "", "The formula compares text without regard to case",
     [](Settings& s, Text text) { s.filter.formula.ignore_case = parse_switch(text); }},
    {"time-zone", kFilter, "ZONE", "Of the formula's dates, such as Europe/Berlin (default: UTC)",
     [](Settings& s, Text text) { s.filter.formula.time_zone = required(text); }},
    {"exclude-form", kFilter, "PATTERN,...", "Leave out the documents of these forms; * stands for any text",
     [](Settings& s, Text text) { append_list(s.filter.exclude_forms, text); }, true},
    {"exclude-item", kFilter, "PATTERN,...", "Leave out these items",
     [](Settings& s, Text text) { append_list(s.filter.exclude_items, text); }, true},
    {"no-attachments", kFilter, "", "Leave out attached files",
     [](Settings& s, Text text) { s.filter.attachments = !parse_switch(text); }},
    {"include-secrets", kFilter, "", "Keep a Domino Directory's password hashes and ID files",
     [](Settings& s, Text text) { s.filter.include_secrets = parse_switch(text); }},
    {"accept-missing", kDetector, "", "Delete missing documents even when they are more than a tenth",
     [](Settings& s, Text text) { s.detector.accept_missing = parse_switch(text); }},
    {"interval", kDetector, "DURATION", "Between polls (default: 1s)", set_interval},
    {"grace", kDetector, "DURATION", "How far a poll looks back (default: 1m for the REST API, else 0)",
     [](Settings& s, Text text) { s.detector.grace = parse_hundredths(text); }},
    {"compare-every", kDetector, "DURATION", "Between full comparisons (default: 1h)",
     [](Settings& s, Text text) { s.detector.compare_every = parse_hundredths(text); }},
    {"heartbeat", kDetector, "DURATION", "Between heartbeats in the log; 0 for none (default: 30s)",
     [](Settings& s, Text text) {
       s.detector.heartbeat = parse_duration(text);
       s.service.heartbeat_is_set = true;
     }},
    {"batch-size", kDetector, "COUNT", "Events sent between two saves of the ledger (default: 8192)",
     [](Settings& s, Text text) {
       s.detector.batch_size = static_cast<std::size_t>(parse_count(text, 1, 100'000));
     }},
    {"format", kExport, "eml|files|profiles|xlsx",
     "Documents as messages, attachments, profiles as text, or a workbook", set_format},
    {"out", kExport, "DIR", "The folder to write into, or a workbook's FILE.xlsx",
     [](Settings& s, Text text) { s.out = required(text); }},
    {"unid", kVerify, "UNID,...", "Compare only these documents", append_unids, true},
    {"sample", kVerify, "COUNT", "Compare only so many documents, drawn at random",
     [](Settings& s, Text text) {
       s.verify.sample = static_cast<std::size_t>(parse_count(text, 1, 1'000'000));
     }},
    {"report", kVerify, "FILE", "Write the result into a new .xlsx or .html file",
     [](Settings& s, Text text) { s.verify.report = required(text); }},
    {"repair", kVerify, "", "Send the differing documents again, delete surplus rows, and verify again",
     [](Settings& s, Text text) { s.verify.repair = parse_switch(text); }},
    {"config", kProgram, "FILE",
     "A TOML file with any number of sources and targets, and these options as keys",
     [](Settings& s, Text text) { s.config = required(text); }, false, "c"},
    {"listen", kService, "[HOST:]PORT",
     "Serve a status page, metrics and health checks (default host: 127.0.0.1)", set_listen},
    {"max-runtime", kService, "DURATION", "End cleanly after this long; the next run resumes",
     [](Settings& s, Text text) { s.service.max_runtime = parse_duration(text); }},
    {"max-open", kService, "COUNT", "Sources that are open at once; the others take turns (default: 8)",
     [](Settings& s, Text text) {
       s.service.max_open = static_cast<std::size_t>(parse_count(text, 2, 1000));
     }},
    {"log-format", kProgram, "text|json", "Of the log on standard error (default: text)",
     [](Settings& s, Text text) {
       s.json_logs = parse_choice<bool>(text, {{"text", false}, {"json", true}});
     }},
    {"json", kProgram, "", "Print the result as one JSON object",
     [](Settings& s, Text text) { s.json = parse_switch(text); }},
    {"log-level", kProgram, "LEVEL", "debug, info, warning, error or off (default: info)", set_log_level},
});

std::string default_name(const std::string& location) {
  // A URL's last part may be followed by a query, and its server may be preceded by a password.
  if (const std::size_t scheme = location.find("://"); scheme != std::string::npos) {
    const std::string_view url = std::string_view(location).substr(0, location.find_last_not_of('/') + 1);
    const std::size_t last = url.find_last_of("/\\");
    if (last <= scheme + 2) return "domino";
    return std::filesystem::path(url.substr(last + 1, url.find('?', last) - last - 1)).stem();
  }
  std::filesystem::path path = std::filesystem::absolute(location).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.stem();
}

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

void Settings::complete() {
  if (name.empty() && source.location.empty()) throw UsageError("say which source with --name");
  if (name.empty()) name = default_name(source.location);
  if (log.brokers.empty() && !log.kafka_properties.empty()) {
    throw UsageError("-X or --kafka-config sets a Kafka property, and needs --brokers");
  }
  if (log.brokers.empty() && !log.schema_registry.empty())
    throw UsageError("--schema-registry needs --brokers");
  if (log.schema_registry.empty() && !log.schema_registry_ca.empty()) {
    throw UsageError("--schema-registry-ca needs --schema-registry");
  }
  detector.name = log.source = sink.source = name;
  // A formula can ask about the attachments that are then left out.
  source.attachments = filter.attachments || !filter.select.empty();
  const char* password = std::getenv("NOTESTREAM_PASSWORD");
  if (source.password.empty() && password != nullptr) source.password = password;
  source.scratch = folder().path();
  log.folder = folder().log();
  if (all_text) make_all_text(sink.mapping);
  if (!sink.url.empty()) sinks::check_target_url(sink.url);
}

}  // namespace notestream::app
