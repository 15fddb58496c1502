#include "tests/app/workspace.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"

namespace notestream::testing {

std::unique_ptr<Workspace> Workspace::create(LogKind log, Dialect dialect) {
  auto workspace = std::make_unique<Workspace>();
  if (log == LogKind::kKafka) {
    const auto brokers = service("KAFKA");
    if (!brokers) return nullptr;
    workspace->brokers = *brokers;
  }
  workspace->sql = SqlTarget::create(dialect);
  return workspace->sql ? std::move(workspace) : nullptr;
}

Arguments Workspace::command(Arguments arguments) const {
  const auto add = [&arguments](const std::string& option, const std::string& value) {
    if (std::ranges::find(arguments, option) == arguments.end())
      arguments.insert(arguments.end(), {option, value});
  };
  const std::string verb = arguments.front();
  add("--name", sql->source());
  if (!brokers.empty() && verb != "since") add("--brokers", brokers);
  if (verb == "sync" || verb == "apply" || verb == "replay" || verb == "resync" || verb == "check" ||
      verb == "verify")
    add("--to", sql->url());
  arguments.emplace_back("--json");
  return program(std::move(arguments));
}

Finished Workspace::run(Arguments arguments, const Arguments& environment) const {
  return Process(command(std::move(arguments)), folder.path(), environment).wait();
}

std::unique_ptr<Process> Workspace::start(Arguments arguments) const {
  return std::make_unique<Process>(command(std::move(arguments)), folder.path());
}

void Workspace::place(const std::filesystem::path& file, const std::string& name) const {
  write_file(folder / name, read_file(file));
}

std::vector<Event> Workspace::events() const {
  const Finished tail = run({"tail"});
  if (tail.status != 0) throw Error("tail failed: {}", tail.err);
  std::vector<Event> events;
  std::istringstream lines(tail.out);
  for (std::string line; std::getline(lines, line);) {
    if (!google::protobuf::util::JsonStringToMessage(line, &events.emplace_back()).ok()) {
      throw Error("tail printed something else than an event: {}", line);
    }
  }
  return events;
}

std::map<std::string, std::string> Workspace::live_values() const {
  std::map<std::string, std::string> values;
  for (const std::string& table : sql->tables()) {
    const std::vector<std::string> columns = sql->columns(table);
    if (std::ranges::find(columns, "_deleted_at") == columns.end()) continue;
    // Each dialect continues a wide form in FORM__2 at another item.
    const std::string stem = table.substr(0, table.find_last_not_of("0123456789") + 1);
    const std::string form = stem.ends_with("__") ? stem.substr(0, stem.size() - 2) : table;
    std::string list = "_unid";
    for (const std::string& column : columns) list += fmt::format(", \"{}\"", column);
    for (const Cells& row :
         sql->rows(fmt::format("SELECT {} FROM \"{}\" WHERE _deleted_at IS NULL", list, table))) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const Cell& cell = row[i + 1];
        if (cell && columns[i] != "_version")
          values[fmt::format("{}/{}/{}", form, row[0].value_or(""), columns[i])] = *cell;
      }
    }
  }
  return values;
}

}  // namespace notestream::testing
