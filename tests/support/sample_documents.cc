#include "tests/support/sample_documents.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <string>
#include <string_view>

#include "proto/time.h"

namespace notestream::testing {
namespace {

namespace chrono = std::chrono;
using namespace std::string_view_literals;

constexpr std::array kForms{"Order"sv, "Invoice"sv, "Ticket"sv, "Contract"sv};
constexpr std::array kStatuses{"Draft"sv, "Open"sv, "In review"sv, "Approved"sv, "Closed"sv};
constexpr std::array kCities{"Zürich"sv, "São Paulo"sv, "Kraków"sv, "Toronto"sv, "東京"sv, "Rotterdam"sv};
constexpr std::array kCompanies{"Harbour Freight Lines"sv, "Alpine Tools & Dies"sv, "Société du Papier"sv,
                                "Northern Grain Co-op"sv, "Baker's Wholesale"sv};
constexpr std::array kRoles{"CN=Sales Desk/OU=Europe/O=Example"sv, "CN=Accounts/OU=Finance/O=Example"sv,
                            "CN=Service Desk/OU=Asia/O=Example"sv, "CN=Dispatch/OU=Americas/O=Example"sv};
constexpr std::array kWords{"delivery"sv,  "pallet"sv,   "quarterly"sv, "discount"sv,
                            "warehouse"sv, "renewal"sv,  "urgent"sv,    "contract"sv,
                            "spare"sv,     "parts"sv,    "shipment"sv,  "customs"sv,
                            "quote"sv,     "approved"sv, "service"sv,   "warranty"sv};

// SplitMix64's finaliser, which maps no two inputs to one output.
std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9U;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBU;
  return value ^ (value >> 31U);
}

// Adds items with random values. The standard distributions would differ between libraries.
class Filler {
 public:
  Filler(Document& document, std::uint64_t state) : document_(document), state_(state) {}

  std::uint32_t below(std::size_t limit) {
    state_ += 0x9E3779B97F4A7C15U;
    return static_cast<std::uint32_t>(mix(state_) % limit);
  }

  template <std::size_t Size>
  std::string_view pick(const std::array<std::string_view, Size>& choices) {
    return choices[below(Size)];
  }

  Item& add(std::string_view name, Item::Type type) {
    Item& item = *document_.add_items();
    item.mutable_name()->assign(name);
    item.set_type(type);
    item.set_summary(true);
    return item;
  }

  std::string& text(std::string_view name) { return *add(name, Item::TEXT).add_texts(); }

  void words(std::string& out, int count) {
    for (int i = 0; i < count; ++i) out.append(i == 0 ? "" : " ").append(pick(kWords));
  }

  void role(std::string_view name, Item::Type type) {
    Item& item = add(name, type);
    item.set_names(true);
    item.add_texts()->assign(pick(kRoles));
  }

  void number(std::string_view name, double value) { add(name, Item::NUMBER).add_numbers(value); }
  void time(std::string_view name, const Time& value) { value.append_to(*add(name, Item::TIME).add_times()); }

 private:
  Document& document_;
  std::uint64_t state_;
};

void add_texts(Filler& fill, std::uint64_t number) {
  fill.text("Reference").append("REF-").append(std::to_string(number));
  fill.words(fill.text("Subject"), 6);
  fill.text("Status") = fill.pick(kStatuses);
  fill.text("Customer") = fill.pick(kCompanies);
  fill.text("Supplier") = fill.pick(kCompanies);
  fill.text("City") = fill.pick(kCities);
  fill.text("PostalCode") = std::to_string(10'000 + fill.below(90'000));
  fill.text("Email").append("desk").append(std::to_string(fill.below(100'000))).append("@example.com");
  fill.words(fill.text("Product"), 2);
  fill.words(fill.text("Terms"), 7);
  std::string& comments = fill.text("Comments");
  fill.words(comments, 12);
  comments += '\n';
  fill.words(comments, 12);
  fill.role("Owner", Item::TEXT);
  Item& categories = fill.add("Categories", Item::TEXT_LIST);
  for (std::uint32_t i = fill.below(4); i < 4; ++i) fill.words(*categories.add_texts(), 1);
}

void add_numbers(Filler& fill) {
  fill.number("Quantity", 1 + fill.below(500));
  fill.number("UnitPrice", fill.below(100'000) / 100.0);
  fill.number("Total", fill.below(100'000'000) / 100.0);
  fill.number("Discount", fill.below(40) / 100.0);
  fill.number("Priority", 1 + fill.below(5));
  Item& instalments = fill.add("Instalments", Item::NUMBER_LIST);
  for (std::uint32_t i = fill.below(3); i < 3; ++i) instalments.add_numbers(fill.below(1'000'000) / 100.0);
}

}  // namespace

SampleDocuments::SampleDocuments(std::uint64_t seed, int forms)
    : seed_(mix(seed + 1)), forms_(std::clamp(forms, 1, kMostForms)) {}

Unid SampleDocuments::unid(std::uint64_t number) const {
  const std::uint64_t first = mix(seed_ + number);
  const auto bytes = std::bit_cast<std::array<char, Unid::kSize>>(std::array{first, mix(~first)});
  return Unid::from_bytes({bytes.data(), bytes.size()});
}

void SampleDocuments::fill(Document& out, std::uint64_t number, std::uint32_t revision) const {
  constexpr chrono::sys_days kFirstDay = chrono::year(2015) / 1 / 1;
  constexpr Hundredths kCreationSpan = chrono::days(3000);
  const std::uint64_t identity = mix(seed_ + number);
  const Instant created = kFirstDay + Hundredths(identity % kCreationSpan.count());
  // Every edit of one revision follows all those of the revision before.
  const Instant modified =
      kFirstDay + kCreationSpan + chrono::hours(revision) + Hundredths(identity % 360'000);
  const std::string_view form = kForms[number % forms_];

  out.Clear();
  unid(number).assign_text(*out.mutable_unid());
  out.mutable_place()->mutable_form()->assign(form);
  set_timestamp(*out.mutable_created(), created);
  set_timestamp(*out.mutable_modified(), modified);
  out.set_sequence(revision + 1);

  Filler fill(out, mix(identity + revision));
  add_texts(fill, number);
  add_numbers(fill);
  fill.time("Entered", Time::of(created));
  fill.time("Reviewed", Time::of(modified));
  fill.time("DueDate", {.date = kFirstDay + chrono::days(fill.below(4000))});
  // Last and in this order, where a reader of DXL puts them.
  fill.text("Form") = form;
  fill.role("$UpdatedBy", Item::TEXT_LIST);
  Time::of(created).append_to(*fill.add("$Revisions", Item::TIME_LIST).add_times());
}

Document SampleDocuments::make(std::uint64_t number, std::uint32_t revision) const {
  Document document;
  fill(document, number, revision);
  return document;
}

}  // namespace notestream::testing
