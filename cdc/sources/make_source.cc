#include "base/error.h"
#include "base/file.h"
#include "cdc/sources/capi/capi_source.h"
#include "cdc/sources/dxl/dxl_source.h"
#include "cdc/sources/nsf/nsf_source.h"
#include "cdc/sources/rest/rest_source.h"
#include "cdc/sources/source.h"
#include "proto/text.h"

namespace notestream::cdc {
namespace {

// A backup often has another ending (crm.nsf.bak, crm.ns7), but every database starts alike.
bool is_database(const std::filesystem::path& path) {
  const std::string ending = fold_name(path.extension().string());
  if (ending == ".nsf" || ending == ".ntf") return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(2, ' ');
  File::open_to_read(path).read_at(0, start);
  return start == std::string_view("\x1A\0", 2);
}

}  // namespace

std::unique_ptr<Source> make_source(const SourceOptions& options) {
  if (const auto scheme_end = options.location.find("://"); scheme_end != std::string::npos) {
    const std::string kind = fold_name(options.location.substr(0, scheme_end));
    if (kind == "notes") return make_capi_source(options);
    if (kind == "domino+https" || kind == "domino+http") return make_rest_source(options);
    // The rest of a URL can hold a password.
    throw UsageError(
        "'{}://' is not a kind of source: give a .nsf, .ntf or DXL file, a DXL folder, notes://SERVER/PATH "
        "or domino+https://HOST:PORT/SCOPE",
        options.location.substr(0, scheme_end));
  }
  return is_database(options.location) ? make_nsf_source(options) : make_dxl_source(options);
}

}  // namespace notestream::cdc
