#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cdc/detector/detector.h"
#include "cdc/sources/source.h"
#include "sinks/sink.h"
#include "state/folder.h"
#include "stream/position.h"

namespace notestream::app {

enum class ExportFormat : std::uint8_t { kEml, kFiles, kProfiles, kXlsx };

// Everything that a user can set, for one source and one target.
struct Settings {
  std::string name;
  std::filesystem::path state = ".notestream";
  bool follow = false;
  bool json = false;
  std::chrono::milliseconds interval = std::chrono::seconds(1);
  std::string log_level = "info";
  bool json_logs = false;
  std::filesystem::path config;
  struct Service {
    std::string listen;
    std::optional<std::chrono::milliseconds> max_runtime;
    std::size_t max_open = 8;
    bool heartbeat_is_set = false;
  } service;
  std::optional<ExportFormat> format;
  std::filesystem::path out;
  std::optional<stream::Position> from;
  bool heartbeats = false;
  bool all_text = false;
  bool design_columns = false;
  struct Analyze {
    std::string target;  // It can be a bare scheme.
    bool ddl = false;
    bool drop_constant = false;
  } analyze;
  struct Verify {
    std::vector<Unid> unids;
    std::size_t sample = 0;
    std::filesystem::path report;
    bool repair = false;
  } verify;

  cdc::SourceOptions source;
  cdc::FilterOptions filter;
  cdc::DetectorOptions detector;
  stream::LogOptions log;
  sinks::SinkOptions sink;

  state::Folder folder() const { return {state, name}; }
  std::string default_target() const { return "sqlite:" + name + ".db"; }

  // Fills in the defaults that depend on other settings. Throws UsageError.
  void complete();
};

// The parts of the program. A command takes the settings of those that it runs.
enum Part : std::uint16_t {
  kProgram = 1U << 0U,
  kState = 1U << 1U,
  kLog = 1U << 2U,
  kFollow = 1U << 3U,
  kSource = 1U << 4U,
  kDetector = 1U << 5U,
  kSink = 1U << 6U,
  kFilter = 1U << 7U,
  kExport = 1U << 8U,
  kPosition = 1U << 9U,
  kTail = 1U << 10U,
  kAnalyze = 1U << 11U,
  kDesigns = 1U << 12U,
  kVerify = 1U << 13U,
  kService = 1U << 14U,
  kStatus = 1U << 15U,
};

struct Setting {
  std::string_view name;
  unsigned part;  // One or more of Part.
  // What the help calls the value. Empty for a switch, whose value is "true" or "false".
  std::string_view value;
  std::string_view help;
  // Throws UsageError, which does not repeat the setting's name.
  void (*apply)(Settings&, const std::string&);
  bool repeatable = false;
  std::string_view letter = {};
};

std::span<const Setting> all_settings();

}  // namespace notestream::app
