// Compiles the input as a formula and evaluates it on a document with items of every type.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "base/error.h"
#include "cdc/formula/evaluator.h"

namespace notestream::formula {
namespace {

Document make_document() {
  Document document;
  const auto add = [&document](const char* name, Item::Type type) -> Item& {
    Item& item = *document.add_items();
    item.set_name(name);
    item.set_type(type);
    item.set_summary(true);
    return item;
  };
  add("Form", Item::TEXT).add_texts("Order");
  Item& texts = add("T", Item::TEXT_LIST);
  for (const char* text : {"CN=Sales/OU=East/O=Acme", "", " Größe  12 ", "3/5/2024"}) texts.add_texts(text);
  Item& numbers = add("N", Item::NUMBER_LIST);
  using Limits = std::numeric_limits<double>;
  for (const double number : {Limits::quiet_NaN(), -2.5, 0.0, Limits::max(), Limits::infinity()})
    numbers.add_numbers(number);
  Item& times = add("D", Item::TIME_LIST);
  for (const char* time :
       {"2024-03-31T01:30:00.00Z", "+41000-01-01T00:00:00.00Z", "-4712-01-01", "12:30:00.00", ""}) {
    times.add_times(time);
  }
  add("E", Item::ERROR);
  add("L", Item::TEXT_LIST);
  document.add_attachments()->set_name("offer.pdf");
  document.mutable_created()->set_seconds(1'700'000'000);
  return document;
}

}  // namespace
}  // namespace notestream::formula

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace notestream;
  static const Document kDocument = formula::make_document();
  try {
    formula::Evaluator evaluator(
        {reinterpret_cast<const char*>(data), size},
        {.ignore_case = size % 2 == 0, .time_zone = size % 3 == 0 ? "Europe/Berlin" : "UTC"});
    evaluator.run(kDocument, instant_of(kDocument.created())).as_condition();
  } catch (const UsageError& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) std::abort();
  }
  return 0;
}
