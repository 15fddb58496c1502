#pragma once

#include <memory>
#include <string_view>

#include "cdc/sources/source.h"

namespace notestream::cdc {

// notes://SERVER/PATH, through the Notes C API. The library can hang, prompt or abort, so it runs in a second
// process of this program, whose main() must call host_notes_library() when given kNotesHostArgument.
std::unique_ptr<Source> make_capi_source(const SourceOptions& options);

inline constexpr std::string_view kNotesHostArgument = "--host-notes-library";
// Serves the parent until it hangs up, and returns the exit status.
int host_notes_library();

}  // namespace notestream::cdc
