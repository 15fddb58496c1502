// The input is an export, which goes through the parser and the spool.

#include "base/log.h"
#include "cdc/sources/dxl/export_reader.h"
#include "cdc/sources/dxl/spool.h"
#include "tests/fuzz/input_file.h"
#include "tests/fuzz/readable.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace notestream;
  log::set_level("off");
  const cdc::SourceOptions options{.location = fuzz::input_file({reinterpret_cast<const char*>(data), size}),
                                   .scratch = std::filesystem::temp_directory_path(),
                                   .attachments = size % 8 != 0};
  dxl::Spool spool(options.scratch);
  std::size_t count = 0;
  const auto keep = [&](dxl::NoteReader& reader) {
    spool.add({}, reader.document());
    ++count;
  };
  try {
    Tally tally;
    dxl::read_replica_id(options.location);
    dxl::read_export(options.location, options, {.on_note = keep, .on_progress = [](std::uint64_t) {}},
                     tally);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the documents before the fault are still checked.
  }
  spool.flush();
  for (Document document; count > 0; --count) {
    spool.next();
    spool.read(document);
    fuzz::require_readable(document);
  }
  return 0;
}
