#include "stream/examine.h"

#include "state/log_store.h"
#include "stream/kafka/registry.h"
#include "stream/kafka/topic.h"

namespace notestream::stream {
namespace {

using enum Finding::Level;

Finding absent(const char* name, const std::string& where, Use use) {
  if (use == Use::kReadAndWrite) return {name, where + " will be created"};
  return {name, where + " does not exist", kWarning,
          "run `capture` first, or check --name, --state and --brokers"};
}

bool examine_embedded(const LogOptions& options, Use use, std::vector<Finding>& findings) {
  const auto head = state::LogStore(options.folder).head();
  findings.push_back(head ? Finding{"embedded_log", options.folder}
                          : absent("embedded_log", options.folder, use));
  if (head) findings.push_back({"next_offset", std::to_string(head->end)});
  return head.has_value();
}

Finding examine_rights(const kafka::Topic::Rights& rights, Use use) {
  if (!rights.read || (!rights.write && use == Use::kReadAndWrite)) {
    return {"rights", rights.read ? "this user may not write the topic" : "this user may not read the topic",
            kFault,
            fmt::format("ask the cluster's administrator for the {} on it",
                        use == Use::kRead ? "ACL Read" : "ACLs Read and Write")};
  }
  return {"rights", rights.write ? "read and write" : "read"};
}

Finding examine_cleanup(const kafka::Cleanup& cleanup) {
  if (cleanup.policy.empty()) {
    return {"cleanup_policy", "unknown", kWarning,
            "make sure that it is compact, or ask for the ACL DescribeConfigs on the topic"};
  }
  if (!cleanup.drops_records) return {"cleanup_policy", cleanup.policy};
  return {"cleanup_policy", cleanup.policy, kWarning, std::string(kafka::kExpiryAdvice)};
}

bool examine_kafka(const LogOptions& options, Use use, std::vector<Finding>& findings, const Task& task) {
  const kafka::Settings settings(options);
  kafka::Client client(settings, kafka::Role::kConsumer);
  const auto topic = kafka::find_topic_with_rights(client, task);
  findings.push_back({"brokers", options.brokers});
  if (!topic) {
    if (use == Use::kReadAndWrite) kafka::rehearse_creation(client, task);
    findings.push_back(absent("topic", settings.topic(), use));
    return false;
  }
  findings.push_back({"topic", settings.topic()});
  findings.push_back({"partitions", std::to_string(topic->partitions)});
  if (topic->rights) findings.push_back(examine_rights(*topic->rights, use));
  findings.push_back(examine_cleanup(kafka::read_cleanup(client, task)));
  return true;
}

}  // namespace

bool examine_log(const LogOptions& options, Use use, std::vector<Finding>& findings, const Task& task) {
  return options.brokers.empty() ? examine_embedded(options, use, findings)
                                 : examine_kafka(options, use, findings, task);
}

Finding examine_registry(const LogOptions& options, const Task& task) {
  return kafka::Registry(kafka::Settings(options)).examine(task);
}

}  // namespace notestream::stream
