// Ten times the rich text in one document, beside the same amount in ten documents.

#include <fmt/core.h>

#include <ctime>

#include "base/error.h"
#include "cdc/notes/document_builder.h"
#include "cdc/notes/item_codes.h"
#include "tests/bench/harness.h"
#include "tests/support/cd_writer.h"

namespace notestream::bench {
namespace {

// About 50 KB, as Notes cuts a long field.
std::string stored_item() {
  namespace cd = testing::cd;
  std::string item;
  while (item.size() < 50'000) {
    item += cd::paragraph() + cd::text("Orders & invoices of the quarter, by region. ") +
            cd::text("Urgent", 1) + cd::link("https://example.com/orders", cd::text("All orders")) +
            cd::table(cd::cell(0, 0) + cd::text("North") + cd::cell(0, 1) + cd::text("1,200"));
  }
  return item;
}

double cpu_seconds(const std::string& item, std::uint64_t items, int documents) {
  notes::DocumentBuilder builder;
  Document document;
  const std::clock_t start = std::clock();
  for (int i = 0; i < documents; ++i) {
    builder.begin(document);
    for (std::uint64_t j = 0; j < items; ++j)
      builder.add_stored("Body", notes::item_type::kComposite, 0, item);
    builder.finish(notes::DocumentBuilder::NoteKind::kDocument);
    if (document.items(0).mime().size() < items * item.size()) throw Error("the rich text was not rendered");
  }
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / documents;
}

void run(const Options& options) {
  const std::string item = stored_item();
  const std::uint64_t items = count_option(options, "items");
  const double small = cpu_seconds(item, items, 30);
  const double large = cpu_seconds(item, 10 * items, 3);
  report_value(fmt::format("{} KB", items * item.size() / 1000), small * 1e3, "ms");
  report_value("ten times that", large / small, "times as long");
  report_value("one short paragraph", 1e6 * cpu_seconds(testing::cd::text("Call back."), 1, 100'000), "us");
}

const Benchmark kRichText("rich_text", {{"items", "10"}}, run);

}  // namespace
}  // namespace notestream::bench
