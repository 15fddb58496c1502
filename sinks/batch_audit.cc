#include "sinks/batch_audit.h"

#include <algorithm>
#include <bitset>

#include "sinks/comparison.h"
#include "sinks/table_rows.h"
#include "sinks/widening.h"

namespace notestream::sinks {
namespace {

using Kind = Difference::Kind;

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

  void compare(TableReader& reader, const Limits& limits, const Layout& layout) {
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

  void compare_part(TableReader& reader, TableRows& rows, const std::vector<std::string>& names,
                    std::size_t part) {
    const std::vector<Column>& columns = rows.table().columns;
    reader.read(rows.table(), std::span(group_.rows), &Batch::Change::unid,
                [&](const Unid& unid, Row stored) {
                  const auto change = std::ranges::lower_bound(group_.rows, unid, {}, &Batch::Change::unid);
                  if (change == group_.rows.end() || change->unid != unid || !stored[kDeletedAt].null())
                    return;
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

void compare_files(TableReader& reader, const Audit::Report& report, Files files,
                   std::span<const Present> present, std::span<const Place> places) {
  const auto differ = [&](const Files::key_type& key, std::optional<std::string> in_notes,
                          std::optional<std::string> in_sql) {
    const auto document = std::ranges::lower_bound(present, key.first, {}, &Present::unid);
    report({.kind = Kind::kAttachment,
            .unid = key.first,
            .place = places[document->group],
            .name = key.second,
            .in_notes = std::move(in_notes),
            .in_sql = std::move(in_sql)});
  };
  const Table table = attachments_table();
  if (!present.empty() && reader.exists(table.name) && has_rows(reader.database(), table.name)) {
    reader.read(table, present, &Present::unid, [&](const Unid& unid, Row row) {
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

}  // namespace

void audit_batch(Batch& batch, const Catalog& catalog, TableReader& reader, const Audit::Report& report) {
  batch.reduce();
  std::vector<Present> present;
  std::vector<Place> places;
  for (const Batch::Group& group : batch.groups()) {
    GroupAudit audit(batch, group, report);
    if (const Layout* const layout = catalog.find_layout(group.place)) {
      audit.compare(reader, reader.database().limits(), *layout);
    }
    audit.take_present(places.size(), present);
    places.push_back(group.place);
  }
  Files files = files_of(batch, present);
  // So a large attachment is not in memory from both sides at once.
  batch.clear();
  if (places.size() > 1) std::ranges::sort(present, {}, &Present::unid);
  compare_files(reader, report, std::move(files), present, places);
}

}  // namespace notestream::sinks
