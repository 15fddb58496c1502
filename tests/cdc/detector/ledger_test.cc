#include "state/ledger.h"

#include <catch2/catch.hpp>
#include <future>
#include <map>
#include <random>

#include "state/staging.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"

namespace notestream::state {
namespace {

TEST_CASE("the ledger equals a map, whatever is staged, sealed, written or rolled back") {
  const testing::TempFolder folder;
  const testing::SampleDocuments samples(1, 1);
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  std::optional<Ledger> ledger = Ledger::open(folder / "ledger");
  std::map<Unid, std::uint64_t> visible;
  std::map<Unid, std::uint64_t> durable;
  std::future<void> writing;
  Entry entry;
  std::uint64_t wrong = 0;
  for (std::uint64_t version = 1; version <= 5000; ++version) {
    const Unid unid = samples.unid(random() % 1500);
    const bool known = ledger->find(unid, entry);
    if (known != visible.contains(unid) || entry.version() != visible[unid]) ++wrong;
    entry.set_version(visible[unid] = version);
    ledger->put(unid, entry);

    const auto step = random() % 1000;
    if (step >= 12) continue;
    writing = {};
    if (step < 9) {
      ledger->seal();
      writing = std::async(std::launch::async, [&] { ledger->write_sealed(); });
      durable = visible;
      continue;
    }
    visible = durable;
    ledger->roll_back();
    if (step < 11) continue;
    ledger.reset();
    ledger.emplace(Ledger::open(folder / "ledger"));
  }
  CHECK(wrong == 0);
  ledger->commit();
  std::map<Unid, std::uint64_t> stored;
  ledger->for_each([&](const Unid& unid, const Entry& found) { stored[unid] = found.version(); });
  CHECK(stored == visible);
  CHECK(ledger->head().entries() == visible.size());
}

TEST_CASE("the filter of UNIDs forgets none as it grows, and seldom errs") {
  constexpr std::uint64_t kCount = 300'000;
  const testing::SampleDocuments samples(1, 1);
  UnidFilter filter;
  for (std::uint64_t number = 0; number < kCount; ++number) filter.add(samples.unid(number));
  std::uint64_t held = 0;
  std::uint64_t strangers = 0;
  for (std::uint64_t number = 0; number < kCount; ++number) {
    held += filter.may_hold(samples.unid(number)) ? 1 : 0;
    strangers += filter.may_hold(samples.unid(kCount + number)) ? 1 : 0;
  }
  CHECK(held == kCount);
  CHECK(strangers < kCount / 50);
}

}  // namespace
}  // namespace notestream::state
