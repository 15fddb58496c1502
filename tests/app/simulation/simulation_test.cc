#include <catch2/catch.hpp>
#include <cstdlib>
#include <sstream>

#include "cdc/detector/detector.h"
#include "sinks/sink.h"
#include "tests/app/simulation/world.h"
#include "tests/support/environment.h"

namespace notestream::testing {
namespace {

namespace fs = std::filesystem;

class FaultySource final : public ModelSource {
 public:
  FaultySource(const NotesModel& model, Faults& faults) : ModelSource(model), faults_(faults) {
    before_note = [this](const Unid&) {
      if (faults_.dice.one_in(3)) faults_.step();
    };
    is_unreadable = [this](const Unid&) { return faults_.odds > 0 && faults_.dice.one_in(4 * faults_.odds); };
  }

  cdc::Database open() override {
    faults_.step();
    return ModelSource::open();
  }
  cdc::ScanResult scan(const cdc::ScanRequest& request, cdc::Visitor& visitor, Task& task) override {
    cdc::ScanResult result = ModelSource::scan(request, visitor, task);
    faults_.step();
    return result;
  }

 private:
  Faults& faults_;
};

// False when `work` met an injected fault. Any other error fails the history.
bool survives(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.find(kInjected) == std::string_view::npos && !message.starts_with("cannot read document"))
      throw;
    return false;
  }
}

// The real detector, ledger, embedded log and SQLite sink on one random history. Throws at a broken
// guarantee.
class History {
 public:
  explicit History(std::uint32_t seed) : dice_(seed) {
    options_.batch_size = 1 + dice_.below(6);
    options_.sending = std::launch::deferred;
    // Either way the wall clock decides nothing, so that a seed repeats its history.
    options_.heartbeat = std::chrono::hours(dice_.below(2));
    options_.compare_every = std::chrono::days(1);
  }

  void play() {
    constexpr int kSteps = 60;
    for (int i = 0; i < kSteps; ++i) step();
    faults_.odds = 0;
    // First as it would go on by itself, because a full comparison would cover up what a poll loses.
    capture_and_check();
    detector_.reset();
    options_.compare_every = {};
    capture_and_check();
    const std::uint64_t sent = sent_;
    capture();
    if (sent_ != sent) throw Error("an unchanged document gave an event");
  }

 private:
  void step() {
    faults_.odds = dice_.one_in(3) ? 0 : 4 + dice_.below(30);
    const std::uint32_t choice = dice_.below(60);
    if (choice < 38) {
      if (!world_.change()) polls_suffice_ = false;
      std::erase_if(always_live_, [this](const std::string& unid) { return !world_.is_live(unid); });
    } else if (choice < 48) {
      capture();
    } else if (choice < 52) {
      capture_and_check();
    } else if (choice < 58) {
      apply_with_faults();
    } else {
      mishandle_ledger();
    }
  }

  void mishandle_ledger() {
    const fs::path ledger = folder_ / "ledger";
    const fs::path backup = folder_ / "backup";
    detector_.reset();
    ledger_.reset();
    if (!fs::exists(backup) && fs::exists(ledger) && !dice_.one_in(4)) {
      fs::copy(ledger, backup, fs::copy_options::recursive);
      return;
    }
    fs::remove_all(ledger);
    if (!fs::exists(backup)) return;
    fs::rename(backup, ledger);
    // Its since-timestamp may be from before the clock went back.
    polls_suffice_ = false;
  }

  stream::Log& log() {
    if (log_) return *log_;
    const auto on_send = [this](const Event& event) {
      if (event.operation() != v1::HEARTBEAT) ++sent_;
      if (event.operation() == v1::DELETE && always_live_.contains(event.document().unid()))
        throw std::logic_error("a deletion was invented for " + event.document().unid());
    };
    log_ =
        with_faults(stream::open_log({.source = options_.name, .folder = folder_ / "log"}), faults_, on_send);
    return *log_;
  }

  void after_fault() {
    if (!std::exchange(faults_.killed, false) && !dice_.one_in(8)) return;
    sink_.reset();
    detector_.reset();
    ledger_.reset();
    log_.reset();
  }

  bool capture() {
    state::Ledger& ledger = ledger_ ? *ledger_ : ledger_.emplace(state::Ledger::open(folder_ / "ledger"));
    cdc::Detector& detector =
        detector_ ? *detector_ : detector_.emplace(options_, source_, filter_, ledger, log(), task_);
    const std::optional<Instant> since = cdc::since_timestamp(ledger);
    const std::uint64_t full_scans = source_.full_scans;
    cdc::Outcome outcome;
    if (!survives([&] { detector.run(outcome); })) {
      if (cdc::since_timestamp(ledger) != since) throw Error("a failed run moved the since-timestamp");
      after_fault();
      return false;
    }
    log_exists_ = true;
    if (source_.full_scans > full_scans) polls_suffice_ = true;
    for (const auto& [unid, stored] : world_.model().notes) {
      if (world_.is_live(unid.text())) always_live_.insert(unid.text());
    }
    return true;
  }

  void capture_and_check() {
    if (!capture()) return;
    faults_.odds = 0;
    apply(std::numeric_limits<std::uint64_t>::max());
    if (polls_suffice_) world_.check(*target_);
  }

  // One batch, and so one transaction.
  void apply(std::uint64_t records) {
    if (!sink_) {
      sink_ =
          std::make_unique<sinks::Sink>(sinks::SinkOptions{.source = options_.name, .url = target_->url()});
      target_exists_ = true;
    }
    const auto reader = cut_short(log().reader(sink_->bookmark(), task_), records);
    stream::EventReader events(*reader);
    sinks::Applied applied;
    sink_->drain(events, task_, applied);
  }

  void apply_with_faults() {
    if (!log_exists_) return;
    std::vector<std::string> tables;
    if (target_exists_ && dice_.one_in(2)) {
      tables = target_->tables();
      tables.insert(tables.end(), {"_notestream_offsets", "_attachments"});
      const std::string table = dice_.one_in(3) ? "_notestream_offsets" : tables[dice_.below(tables.size())];
      target_->rows(fmt::format("CREATE TRIGGER fault BEFORE {} ON {} BEGIN SELECT RAISE(ABORT, '{}'); END",
                                dice_.one_in(2) ? "INSERT" : "UPDATE", table, kInjected));
    }
    const auto contents = [&] {
      std::vector<std::vector<Cells>> all;
      all.reserve(tables.size());
      for (const std::string& table : tables) all.push_back(target_->rows("SELECT * FROM " + table));
      return all;
    };
    const auto before = contents();
    if (!survives([this] { apply(1 + dice_.below(12)); })) {
      sink_.reset();
      if (contents() != before) throw Error("a failed batch left rows or offsets behind");
      after_fault();
    }
    if (!tables.empty()) target_->rows("DROP TRIGGER fault");
  }

  Dice dice_;
  Faults faults_{.dice = dice_};
  World world_{dice_};
  FaultySource source_{world_.model(), faults_};
  TempFolder folder_;
  std::unique_ptr<SqlTarget> target_ = SqlTarget::create(Dialect::kSqlite);
  cdc::DetectorOptions options_{.name = "crm"};
  cdc::Filter filter_{cdc::FilterOptions()};
  Task task_;

  std::unique_ptr<stream::Log> log_;
  std::optional<state::Ledger> ledger_;
  std::optional<cdc::Detector> detector_;
  std::unique_ptr<sinks::Sink> sink_;

  std::set<std::string> always_live_;  // Ever since the last successful run.
  std::uint64_t sent_ = 0;
  bool polls_suffice_ = true;
  bool log_exists_ = false;
  bool target_exists_ = false;
};

// Puts temporary folders where a sync costs nothing.
class FoldersInMemory {
 public:
  FoldersInMemory() {
    if (fs::is_directory("/dev/shm")) use("/dev/shm");
  }
  FoldersInMemory(const FoldersInMemory&) = delete;
  FoldersInMemory& operator=(const FoldersInMemory&) = delete;
  ~FoldersInMemory() { use(before_.c_str()); }

 private:
  static void use(const char* folder) { setenv("TMPDIR", folder, 1); }

  fs::path before_ = fs::temp_directory_path();
};

TEST_CASE("after any simulated history of changes and faults, SQL equals the database") {
  const char* const setting = std::getenv("NOTESTREAM_TEST_HISTORIES");
  std::istringstream words(setting != nullptr ? setting : "1 100");
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  if (!(words >> first >> count))
    FAIL("NOTESTREAM_TEST_HISTORIES must be the first seed and a count: '1 100'");
  const FoldersInMemory folders;
  for (std::uint32_t seed = first; seed - first < count; ++seed) {
    CAPTURE(seed);
    CHECK_NOTHROW(History(seed).play());
  }
}

}  // namespace
}  // namespace notestream::testing
