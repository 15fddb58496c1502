#include "sinks/audit.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <set>

#include "proto/text.h"
#include "sinks/catalog.h"
#include "sinks/comparison.h"
#include "sinks/key_lists.h"
#include "sinks/live_rows.h"
#include "sinks/progress.h"
#include "sinks/table_rows.h"
#include "sinks/widening.h"

namespace notestream::sinks {
namespace {

using Kind = Difference::Kind;

// Keys are looked up in order, so a larger batch reads each page of an index fewer times.
constexpr std::size_t kBatchBytes = std::size_t{15} << 20U;

// What is compared of an attachment.
struct Fingerprint {
  std::int64_t size = 0;
  std::string reason;
  std::string recorded_sha256;
  std::string content_sha256;  // Empty without content.

  bool operator==(const Fingerprint&) const = default;

  std::string text() const {
    std::string out = fmt::format("{} bytes, {}", size,
                                  content_sha256.empty() ? "no content" : "SHA-256 " + content_sha256);
    if (recorded_sha256 != content_sha256) out += fmt::format(", recorded as '{}'", recorded_sha256);
    if (!reason.empty()) out += ", unavailable: " + reason;
    return shown(Value::of(out)).value_or("");
  }
};

// The tables as they really are, which a user may have dropped or stripped of columns.
class Reader {
 public:
  explicit Reader(Database& database) : database_(database) {}

  void forget() { columns_.clear(); }
  bool exists(const std::string& table) { return !columns_of(table).empty(); }

  // The rows with the keys of `elements`. A column that does not exist reads as NULL.
  template <typename Element>
  void read(const Table& table, std::span<const Element> elements,
            const std::function<void(const Unid&, Row)>& visit) {
    const std::set<std::string>& existing = columns_of(table.name);
    if (!existing.contains(table.columns.front().name)) return;
    std::string select;
    std::vector<Storage> types;
    for (const Column& column : table.columns) {
      select += select.empty() ? "SELECT " : ",";
      select += existing.contains(fold_name(column.name)) ? database_.quote(column.name) : "NULL";
      types.push_back(column.storage);
    }
    select += " FROM " + database_.quote_table(table.name);
    for_each_key_list(elements, &Element::unid, [&](const std::string& keys) {
      database_.query(fmt::format("{} WHERE _unid IN ({})", select, keys), types, [&visit](Row row) {
        if (const auto unid = Unid::parse(row[kUnid].text)) visit(*unid, row);
      });
    });
  }

 private:
  const std::set<std::string>& columns_of(const std::string& table) {
    const auto [entry, is_new] = columns_.try_emplace(table);
    if (is_new && database_.name_taken(table)) {
      for (const std::string& name : database_.column_names(table)) entry->second.insert(fold_name(name));
    }
    return entry->second;
  }

  Database& database_;
  std::map<std::string, std::set<std::string>> columns_;  // Folded, by table.
};

// A document that has its row.
struct Present {
  Unid unid;
  std::size_t group = 0;
};

// Compares the rows of one group.
class GroupAudit {
 public:
  GroupAudit(const Batch& batch, const Batch::Group& group, const Audit::Report& report)
      : batch_(batch), group_(group), report_(report), states_(group.rows.size()) {}

  void compare(Reader& reader, const Limits& limits, const Layout& layout) {
    for (std::size_t part = 0; part < layout.tables.size(); ++part) {
      TableRows rows(limits, batch_, group_, layout, part);
      compare_part(reader, rows, names_of(layout, part), part);
    }
    report_items_without_column(layout);
    tables_ = layout.tables.size();
  }

  // Reports those that are not, once however many tables lack them.
  void take_present(std::size_t group, std::vector<Present>& present) const {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      if (states_[i].parts_found == tables_) {
        present.push_back({.unid = group_.rows[i].unid, .group = group});
      } else {
        report_({.kind = Kind::kMissingRow, .unid = group_.rows[i].unid, .place = group_.place});
      }
    }
  }

 private:
  struct State {
    std::size_t parts_found = 0;
    // The leading columns are in every part, and are reported once.
    std::bitset<kSystemColumns + 1> reported;
  };

  // By position in the part's rows.
  std::vector<std::string> names_of(const Layout& layout, std::size_t part) const {
    std::vector<std::string> names;
    for (const Column& column : layout.leading_columns()) names.push_back(column.name);
    for (const ItemColumn& column : layout.columns) {
      if (column.part != part) continue;
      const auto own = std::ranges::find_if(column.sources, [this](const ItemColumn::Source& source) {
        return same_name(source.form, group_.place.form());
      });
      names.insert(names.end(), column.definitions().size(),
                   own == column.sources.end() ? column.item() : own->item);
    }
    return names;
  }

  void compare_part(Reader& reader, TableRows& rows, const std::vector<std::string>& names,
                    std::size_t part) {
    const std::vector<Column>& columns = rows.table().columns;
    reader.read(rows.table(), std::span(group_.rows), [&](const Unid& unid, Row stored) {
      const auto change = std::ranges::lower_bound(group_.rows, unid, {}, &Batch::Change::unid);
      if (change == group_.rows.end() || change->unid != unid || !stored[kDeletedAt].null()) return;
      State& state = states_[static_cast<std::size_t>(change - group_.rows.begin())];
      if (state.parts_found != part) return;
      ++state.parts_found;
      const Row written = rows.row_of(*change);
      for (std::size_t i = kCreated; i < written.size(); ++i) {
        if (i == kVersion || same_value(written[i], stored[i])) continue;
        if (i < state.reported.size() && columns[i].name.starts_with('_')) {
          if (state.reported[i]) continue;
          state.reported.set(i);
        }
        report_value(unid, names[i], written[i], stored[i]);
      }
    });
  }

  void report_items_without_column(const Layout& layout) const {
    std::set<std::size_t> slots;
    for (std::size_t i = 0; i < group_.fields.size(); ++i) {
      const Batch::Field& field = group_.fields[i];
      if (field.type && layout.find(group_.place.form(), field.name, field.is_mime) == nullptr) {
        slots.insert(kSystemColumns + i);
      }
    }
    if (slots.empty()) return;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      if (states_[i].parts_found == 0) continue;
      for (const Batch::Cell& cell : batch_.cells(group_.rows[i])) {
        if (!slots.contains(cell.slot)) continue;
        report_value(group_.rows[i].unid, group_.fields[cell.slot - kSystemColumns].name, batch_.value(cell),
                     {});
      }
    }
  }

  void report_value(const Unid& unid, const std::string& name, const Value& written,
                    const Value& stored) const {
    report_({.unid = unid,
             .place = group_.place,
             .name = name,
             .in_notes = shown(written),
             .in_sql = shown(stored)});
  }

  const Batch& batch_;
  const Batch::Group& group_;
  const Audit::Report& report_;
  std::vector<State> states_;  // By row.
  std::size_t tables_ = 1;
};

using Files = std::multimap<std::pair<Unid, std::string>, Fingerprint>;

Files files_of(const Batch& batch, std::span<const Present> documents) {
  Files files;
  for (const Present& document : documents) {
    const auto parts = batch.parts().find(document.unid);
    if (parts == batch.parts().end()) continue;
    for (const Batch::Part& part : parts->second.attachments) {
      files.emplace(std::pair(document.unid, part.name),
                    Fingerprint{.size = part.size,
                                .reason = part.reason,
                                .recorded_sha256 = part.sha256,
                                .content_sha256 = part.reason.empty() ? sha256_of(part.content) : ""});
    }
  }
  return files;
}

// From a row of attachments_table().
Fingerprint stored_file(Row row) {
  return {.size = row[5].integer,
          .reason = std::string(row[4].text),
          .recorded_sha256 = std::string(row[6].text),
          .content_sha256 = row[7].null() ? "" : sha256_of(row[7].text)};
}

}  // namespace

class Audit::Impl {
 public:
  Impl(const SinkOptions& options, Report report)
      : source_(options.source),
        report_(std::move(report)),
        database_(open_database(options.url, options.source, Access::kLook)),
        catalog_(*database_),
        reader_(*database_),
        batch_(database_->limits(), options.on_delete) {
    refresh();
    rules_ = catalog_.rules();
    batch_.follow(rules_);
    database_->tolerate_foreign_cells();
    event_.set_operation(v1::CREATE);
  }

  bool add(Document& document) {
    if (!rules_->form(document.place()).keep) return false;
    event_.mutable_document()->Swap(&document);
    batch_.add(event_);
    event_.mutable_document()->Swap(&document);
    if (batch_.full(kBatchBytes)) flush();
    return true;
  }

  void flush() {
    if (batch_.empty()) return;
    refresh();
    batch_.reduce();
    std::vector<Present> present;
    std::vector<Place> places;
    for (const Batch::Group& group : batch_.groups()) {
      GroupAudit audit(batch_, group, report_);
      if (const Layout* const layout = catalog_.find_layout(group.place)) {
        audit.compare(reader_, database_->limits(), *layout);
      }
      audit.take_present(places.size(), present);
      places.push_back(group.place);
    }
    Files files = files_of(batch_, present);
    // So a large attachment is not in memory from both sides at once.
    batch_.clear();
    std::ranges::sort(present, {}, &Present::unid);
    compare_files(std::move(files), present, places);
  }

  void live_rows(const std::function<void(const Unid&, const Place&)>& visit,
                 const std::optional<Unid>& only) {
    refresh();
    for (const Layout& layout : catalog_.layouts()) {
      if (reader_.exists(layout.tables.front())) read_live_rows(*database_, layout, visit, only);
    }
  }

  const Rules& rules() const { return *rules_; }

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

 private:
  void compare_files(Files files, std::span<const Present> present, std::span<const Place> places) {
    const auto differ = [&](const Files::key_type& key, std::optional<std::string> in_notes,
                            std::optional<std::string> in_sql) {
      const auto document = std::ranges::lower_bound(present, key.first, {}, &Present::unid);
      report_({.kind = Kind::kAttachment,
               .unid = key.first,
               .place = places[document->group],
               .name = key.second,
               .in_notes = std::move(in_notes),
               .in_sql = std::move(in_sql)});
    };
    const Table table = attachments_table();
    if (!present.empty() && reader_.exists(table.name) && has_rows(*database_, table.name)) {
      reader_.read(table, present, [&](const Unid& unid, Row row) {
        const Files::key_type key(unid, row[3].text);
        const Fingerprint stored = stored_file(row);
        const auto [first, end] = files.equal_range(key);
        const auto same = std::ranges::find(first, end, stored, &Files::value_type::second);
        if (same == end)
          differ(key, first == end ? std::nullopt : std::optional(first->second.text()), stored.text());
        if (first != end) files.erase(same == end ? first : same);
      });
    }
    for (const auto& [key, file] : files) differ(key, file.text(), std::nullopt);
  }

  std::string source_;
  Report report_;
  std::unique_ptr<Database> database_;
  Catalog catalog_;
  std::optional<std::int64_t> loaded_catalog_;
  std::shared_ptr<const Rules> rules_;  // By which the batch is filled.
  Reader reader_;
  Batch batch_;
  Event event_;
};

Audit::Audit(const SinkOptions& options, Report report)
    : impl_(std::make_unique<Impl>(options, std::move(report))) {}

Audit::~Audit() = default;

bool Audit::add(Document& document) { return impl_->add(document); }

void Audit::flush() { impl_->flush(); }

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
