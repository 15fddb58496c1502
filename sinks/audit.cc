#include "sinks/audit.h"

#include <array>
#include <future>
#include <unordered_set>

#include "sinks/batch_audit.h"
#include "sinks/live_rows.h"
#include "sinks/mending.h"
#include "sinks/progress.h"

namespace notestream::sinks {
namespace {

// Keys are looked up in order, so a larger batch reads each page of an index fewer times. But a small one
// stays in the processor's cache, and its rows in the database's.
constexpr std::size_t kBatchBytes = std::size_t{6} << 20U;
constexpr std::size_t kMostDetails = 10'000;

// A connection with a batch, which is compared on a thread of its own while the next one is filled.
class Lane {
 public:
  explicit Lane(const SinkOptions& options)
      : source_(options.source),
        database_(open_database(options.url, options.source, Access::kLook)),
        catalog_(*database_),
        reader_(*database_),
        batch_(database_->limits(), options.on_delete) {
    refresh();
    rules_ = catalog_.rules();
    batch_.follow(rules_);
    database_->tolerate_foreign_cells();
  }

  // Takes in what a running sink has done.
  Progress refresh() {
    if (!loaded_catalog_ && !has_progress(*database_)) return {};
    Progress progress = read_progress(*database_, source_);
    if (loaded_catalog_ != progress.catalog_version) {
      catalog_.load();
      reader_.forget();
      loaded_catalog_ = progress.catalog_version;
    }
    if (rules_ && rules_ != catalog_.rules()) {
      throw Error("a sink has changed the target's mapping during the comparison: run it again");
    }
    return progress;
  }

  void start(std::launch policy) {
    if (batch_.empty()) return;
    documents_ = batch_.counts().events;
    comparing_ = std::async(policy, [this] { return compare(); });
  }

  // Returns the number of documents that it has reported on. The lane is idle after it.
  std::uint64_t finish(const Audit::Report& report) {
    if (!comparing_.valid()) return 0;
    for (const Difference& difference : comparing_.get()) report(difference);
    return documents_;
  }

  const Rules& rules() const { return *rules_; }
  // These are for an idle lane only.
  Batch& batch() { return batch_; }
  const Layouts& layouts() const { return catalog_.layouts(); }
  TableReader& reader() { return reader_; }

 private:
  std::vector<Difference> compare() {
    refresh();
    std::vector<Difference> found;
    std::unordered_set<Unid> differing;
    audit_batch(batch_, catalog_, reader_, [&](const Difference& difference) {
      if (differing.insert(difference.unid).second || found.size() < kMostDetails ||
          difference.kind == Difference::Kind::kMissingRow) {
        found.push_back(difference);
      }
    });
    return found;
  }

  std::string source_;
  std::unique_ptr<Database> database_;
  Catalog catalog_;
  std::optional<std::int64_t> loaded_catalog_;
  std::shared_ptr<const Rules> rules_;  // By which the batch is filled.
  TableReader reader_;
  Batch batch_;
  std::uint64_t documents_ = 0;
  std::future<std::vector<Difference>> comparing_;  // Last, so that its thread ends first.
};

}  // namespace

// Two lanes take turns, so that the source is read, a server works and rows are compared all at once.
class Audit::Impl {
 public:
  Impl(SinkOptions options, Report report) : options_(std::move(options)), report_(std::move(report)) {
    first_ = (lanes_[0] = std::make_unique<Lane>(options_)).get();
    event_.set_operation(v1::CREATE);
  }

  bool add(Document& document) {
    if (!lanes_[0]) lanes_[0] = std::make_unique<Lane>(options_);
    Lane& lane = *lanes_[0];
    if (!lane.rules().form(document.place()).keep) return false;
    event_.mutable_document()->Swap(&document);
    lane.batch().add(event_);
    event_.mutable_document()->Swap(&document);
    ++pending_;
    // One large attachment in memory is enough.
    if (lane.batch().full(4 * kBatchBytes)) {
      flush();
    } else if (lane.batch().full(kBatchBytes)) {
      lane.start(std::launch::async);
      lanes_[0].swap(lanes_[1]);
      if (lanes_[0]) pending_ -= lanes_[0]->finish(report_);
    }
    return true;
  }

  void flush() {
    if (lanes_[1]) pending_ -= lanes_[1]->finish(report_);
    if (!lanes_[0]) return;
    lanes_[0]->start(std::launch::deferred);
    pending_ -= lanes_[0]->finish(report_);
  }

  std::uint64_t pending() const { return pending_; }
  const Rules& rules() const { return first_->rules(); }

  Progress refresh() {
    flush();
    return first_->refresh();
  }

  void live_rows(const std::function<void(const Unid&, const Place&)>& visit,
                 const std::optional<Unid>& only) {
    refresh();
    TableReader& reader = first_->reader();
    for (const Layout& layout : first_->layouts()) {
      if (reader.exists(layout.tables.front())) read_live_rows(reader.database(), layout, visit, only);
    }
  }

  std::vector<Unid> stray_attachments(std::span<const Unid> only,
                                      const std::function<bool(const Unid&)>& doubtful) {
    refresh();
    TableReader& reader = first_->reader();
    const Table table = attachments_table();
    if (!reader.exists(table.name)) return {};
    std::vector<Unid> unids(only.begin(), only.end());
    std::erase_if(unids, std::not_fn(doubtful));
    if (only.empty()) {
      reader.database().query("SELECT DISTINCT _unid FROM " + reader.database().quote_table(table.name),
                              {Storage::kKey}, [&](Row row) {
                                const auto unid = Unid::parse(row[kUnid].text);
                                if (unid && doubtful(*unid)) unids.push_back(*unid);
                              });
    }
    keep_ownerless(reader, first_->layouts(), unids);
    // Read last, as a running sink removes a row together with its attachments.
    std::set<Unid> strays;
    reader.read({.name = table.name, .columns = {table.columns.front()}}, std::span<const Unid>(unids),
                std::identity(), [&strays](const Unid& unid, Row) { strays.insert(unid); });
    return {strays.begin(), strays.end()};
  }

 private:
  SinkOptions options_;
  Report report_;
  std::array<std::unique_ptr<Lane>, 2> lanes_;  // The one being filled, then the other. Made when needed.
  Lane* first_;
  std::uint64_t pending_ = 0;
  Event event_;
};

Audit::Audit(const SinkOptions& options, Report report)
    : impl_(std::make_unique<Impl>(options, std::move(report))) {}

Audit::~Audit() = default;

bool Audit::add(Document& document) { return impl_->add(document); }

void Audit::flush() { impl_->flush(); }

std::uint64_t Audit::pending() const { return impl_->pending(); }

std::vector<Unid> Audit::stray_attachments(std::span<const Unid> only,
                                           const std::function<bool(const Unid&)>& doubtful) {
  return impl_->stray_attachments(only, doubtful);
}

void Audit::for_each_live_row(const std::function<void(const Unid&, const Place&)>& visit, const Task& task) {
  const auto unless_stopped = [&](const Unid& unid, const Place& place) {
    task.throw_if_stopped();
    visit(unid, place);
  };
  impl_->live_rows(unless_stopped, std::nullopt);
}

std::vector<Place> Audit::live_places(const Unid& unid) {
  std::vector<Place> places;
  impl_->live_rows([&places](const Unid&, const Place& place) { places.push_back(place); }, unid);
  return places;
}

bool Audit::same_table(const Place& a, const Place& b) const {
  if (same_place(a, b)) return true;
  const Rules::Form& rule = impl_->rules().form(a);
  return rule.merged && rule.table_key() == impl_->rules().form(b).table_key();
}

stream::Bookmark Audit::bookmark() { return impl_->refresh().bookmark; }

std::string Audit::replica_id() { return impl_->refresh().replica_id; }

}  // namespace notestream::sinks
