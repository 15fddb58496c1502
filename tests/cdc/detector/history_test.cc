#include <catch2/catch.hpp>
#include <random>

#include "tests/cdc/detector/rig.h"

namespace notestream::testing {
namespace {

class History {
 public:
  explicit History(std::uint32_t seed) : random_(seed) {
    rig_.options.batch_size = 3;
    rig_.options.accept_missing = true;
    rig_.options.compare_every = {};
    rig_.run();
  }

  void step() {
    NotesModel& model = rig_.model;
    const std::uint64_t number = below(12);
    const bool stored = model.notes.contains(rig_.unid(number));
    switch (below(14)) {
      case 0:
        if (stored) model.remove(rig_.unid(number));
        return;
      case 1:
        model.notes.erase(rig_.unid(number));
        return;
      case 2:
        model.purge_stubs();
        return;
      case 3:
        backup_ = model;
        return;
      case 4:
        // The clock goes on, as it does for a restored database that is written to again.
        backup_.clock = model.clock;
        model = backup_;
        return;
      case 5:
        rig_.restart();
        if (below(3) == 0) std::filesystem::remove_all(rig_.folder / "ledger");
        return;
      case 6:
      case 7:
        run_with_faults();
        return;
      default:
        model.save(rig_.samples.make(number, below(1000)));
    }
  }

  void check() {
    rig_.run();
    CHECK(rig_.consumed() == rig_.expected());
    CHECK(rig_.run().empty());
    const std::vector<Event> events = rig_.events();
    CHECK(std::ranges::adjacent_find(events, std::greater_equal(), &Event::version) == events.end());
  }

 private:
  std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>(random_() % bound); }

  void run_with_faults() {
    // The log is written on another thread, so its faults have their own random numbers.
    rig_.log_fault = [random = std::mt19937(random_())](Rig::Step) mutable {
      if (random() % 4 == 0) throw TransientError("injected");
    };
    rig_.source.before_note = [this](const Unid&) {
      if (below(30) == 0) throw TransientError("injected");
    };
    try {
      rig_.run();
    } catch (const TransientError&) {
      if (below(2) == 0) rig_.restart();
    }
    rig_.log_fault = {};
    rig_.source.before_note = {};
  }

  std::mt19937 random_;
  Rig rig_;
  NotesModel backup_;
};

TEST_CASE("after any history of edits and faults, the log equals the database") {
  const std::uint32_t seed = GENERATE(range(1U, 31U));
  CAPTURE(seed);
  History history(seed);
  for (int step = 0; step < 60; ++step) history.step();
  history.check();
}

}  // namespace
}  // namespace notestream::testing
