// `capture` of a DXL export into the embedded log, beside a pass of expat that does nothing with it.

#include <expat.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "tests/bench/generator.h"
#include "tests/bench/harness.h"
#include "tests/support/environment.h"
#include "tests/support/program.h"

namespace notestream::bench {
namespace {

void bare_expat(const std::filesystem::path& path) {
  constexpr int kBlockSize = 64 << 10;
  const File file = File::open_to_read(path);
  const Handle<XML_ParserStruct, XML_ParserFree> expat(XML_ParserCreate(nullptr));
  XML_SetElementHandler(expat.get(), [](void*, const char*, const char**) {}, [](void*, const char*) {});
  XML_SetCharacterDataHandler(expat.get(), [](void*, const char*, int) {});
  for (std::uint64_t offset = 0, count = 1; count != 0; offset += count) {
    count = file.read_at(offset, {static_cast<char*>(XML_GetBuffer(expat.get(), kBlockSize)), kBlockSize});
    if (XML_ParseBuffer(expat.get(), static_cast<int>(count), count == 0 ? 1 : 0) != XML_STATUS_OK)
      throw Error("expat refused the export");
  }
}

void run(const Options& options) {
  const std::uint64_t documents = count_option(options, "documents");
  const testing::TempFolder data;
  const std::filesystem::path path = data / "orders.dxl";
  generate(path, "narrow", documents, 1);
  testing::Process({"sync", path}, data.path()).wait();
  repeat([&] {
    const double bare = seconds_of([&] { bare_expat(path); });
    const testing::TempFolder folder;
    const Measured captured = run_program({"capture", path}, folder.path());
    const std::string status =
        testing::Process(testing::program({"status", "--json"}), folder.path()).wait().out;
    if (nlohmann::json::parse(status).at("sources").at(0).at("documents") != documents)
      throw Error("not every document was captured: {}", status);
    report("capture of DXL", documents, captured, "bare expat", bare);
  });
}

const Benchmark kDxl("dxl", {{"documents", "1000000"}}, run, Set::kGoals);

}  // namespace
}  // namespace notestream::bench
