#include "sinks/plan.h"

#include <deque>
#include <map>

#include "proto/text.h"
#include "sinks/batch_writer.h"
#include "sinks/progress.h"

namespace notestream::sinks {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;

// What the documents of one place need, in the order in which a sink would meet it.
class Demand {
 public:
  void add(const Catalog::Need& need) {
    const auto [known, is_new] = index_.try_emplace(column_key(need.item, need.is_mime), needs_.size());
    if (is_new) {
      needs_.push_back(need);
      needs_.back().item = names_.emplace_back(need.item);
    } else {
      needs_[known->second].type = join(needs_[known->second].type, need.type);
    }
  }

  const std::vector<Catalog::Need>& needs() const { return needs_; }

  Place place;

 private:
  std::deque<std::string> names_;  // The needs point into these.
  std::vector<Catalog::Need> needs_;
  std::unordered_map<std::string, std::size_t> index_;
};

}  // namespace

class Planner::Impl {
 public:
  explicit Impl(const SinkOptions& options)
      : database_(open_database(options.url, options.source,
                                is_bare_scheme(options.url) ? Access::kOffline : Access::kLook)),
        catalog_(*database_),
        batch_(database_->limits(), options.on_delete) {
    database_->record_in(plan_.statements);
    bool from_start = true;
    if (has_progress(*database_)) {
      from_start = read_progress(*database_, options.source).bookmark.partitions.empty();
      catalog_.load();
    } else {
      create_target(*database_, catalog_, options.source);
    }
    if (options.mapping) catalog_.take(*options.mapping, from_start);
    batch_.follow(catalog_.rules());
    event_.set_operation(v1::CREATE);
  }

  void add(Document& document) {
    event_.mutable_document()->Swap(&document);
    batch_.add(event_);
    event_.mutable_document()->Swap(&document);
    if (batch_.full(kBatchBytes)) take_batch();
  }

  Plan finish() {
    take_batch();
    for (const Demand& demand : demands_) catalog_.provide(demand.place, demand.needs());
    for (const Layout& layout : catalog_.layouts()) describe(layout);
    catalog_.update_view();
    if (catalog_.take_changed()) raise_catalog_version(*database_);
    return std::move(plan_);
  }

 private:
  void take_batch() {
    for (const Batch::Group& group : batch_.groups()) {
      const auto [known, is_new] =
          index_.try_emplace({group.place.kind(), fold_name(group.place.form())}, demands_.size());
      if (is_new) demands_.emplace_back().place = group.place;
      for (const Catalog::Need& need : needs_of(group)) demands_[known->second].add(need);
    }
    batch_.clear();
  }

  void describe(const Layout& layout) {
    for (const std::string& form : layout.forms) {
      plan_.tables.push_back({.place = layout.place(form), .table = layout.tables.front()});
    }
    for (const ItemColumn& column : layout.columns) {
      if (column.is_mime) continue;
      for (const auto& [form, item] : column.sources) {
        plan_.columns.push_back({.place = layout.place(form),
                                 .item = item,
                                 .table = layout.tables[column.part],
                                 .column = column.name,
                                 .type = column.type_name(),
                                 .sql_type = database_->column_type(column.definition())});
      }
    }
  }

  Plan plan_;
  std::unique_ptr<Database> database_;
  Catalog catalog_;
  Batch batch_;
  Event event_;
  std::deque<Demand> demands_;
  std::map<std::pair<Place::Kind, std::string>, std::size_t> index_;
};

Planner::Planner(const SinkOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Planner::~Planner() = default;

void Planner::add(Document& document) { impl_->add(document); }

Plan Planner::finish() { return impl_->finish(); }

}  // namespace notestream::sinks
