#pragma once

#include <memory>
#include <vector>

#include "app/agent/settings.h"

// What --design-columns adds to a mapping.
namespace notestream::app {

void declare_fields(const std::vector<cdc::FormDesign>& designs, sinks::Mapping& mapping);

// Opens the source without any state, and adds its designs to settings.sink.mapping if the settings ask for
// that. Warns when it has none to give.
std::unique_ptr<cdc::Source> open_with_designs(Settings& settings, Task& task);

}  // namespace notestream::app
