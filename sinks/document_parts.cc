#include "sinks/document_parts.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "sinks/key_lists.h"
#include "sinks/system_columns.h"

namespace notestream::sinks {
namespace {

using Versions = std::unordered_map<Unid, std::int64_t>;

// Those that replace or remove a document's parts.
template <typename Visit>
void for_each_change(const Batch& batch, OnDelete on_delete, const Visit& visit) {
  for (const Batch::Group& group : batch.groups()) {
    std::ranges::for_each(group.rows, visit);
    if (on_delete == OnDelete::kDelete) std::ranges::for_each(group.removals, visit);
  }
}

class PartWriter {
 public:
  PartWriter(Database& database, const Catalog& catalog, const Batch& batch, OnDelete on_delete)
      : database_(database), catalog_(catalog), batch_(batch), on_delete_(on_delete) {
    for_each_change(batch, on_delete, [this](const Batch::Change&) { ++changes_; });
    find_current();
  }

  void write(const Table& table, std::vector<Batch::Part> Batch::Parts::* kind) {
    const Versions newer = remove_outdated(table.name);
    struct Entry {
      const Unid* unid;
      const Batch::Parts* parts;
      std::size_t index;
    };
    std::vector<Entry> entries;
    for (const Unid& unid : current_) {
      if (newer.contains(unid)) continue;
      const Batch::Parts& parts = batch_.parts().at(unid);
      for (std::size_t i = 0; i < (parts.*kind).size(); ++i) entries.push_back({&unid, &parts, i});
    }
    if (entries.empty()) return;
    std::string key;
    std::array<Value, 8> row;
    const auto text = [](const std::string& value) { return value.empty() ? Value{} : Value::of(value); };
    const auto row_at = [&](std::size_t index) {
      const Entry& entry = entries[index];
      const Batch::Part& part = (entry.parts->*kind)[entry.index];
      entry.unid->assign_text(key);
      row = {Value::of(key),
             Value::of(static_cast<std::int64_t>(entry.index + 1)),
             Value::of(entry.parts->version),
             Value::of(part.name),
             text(part.reason),
             Value::of(part.size),
             text(part.sha256),
             {.storage = part.reason.empty() ? Storage::kBytes : Storage::kNull, .text = part.content}};
      return Row(row).first(table.columns.size());
    };
    database_.insert(table, {.count = entries.size(), .at = row_at});
  }

 private:
  void read_versions(const std::string& sql, Versions& into) {
    database_.query(sql, {Storage::kKey, Storage::kInteger}, [&into](Row row) {
      if (const auto unid = Unid::parse(row[0].text)) into[*unid] = std::max(into[*unid], row[1].integer);
    });
  }

  std::string select_versions(const std::string& table) const {
    return "SELECT _unid, _version FROM " + database_.quote_table(table);
  }

  void look_up(const std::string& table, std::span<const Unid> unids, std::string_view condition,
               Versions& into) {
    for_each_key_list(unids, std::identity(), [&](const std::string& keys) {
      read_versions(fmt::format("{} WHERE _unid IN ({}){}", select_versions(table), keys, condition), into);
    });
  }

  // A later event has overwritten, marked or removed the row of an earlier one, even from another form.
  void find_current() {
    std::map<std::size_t, std::vector<Unid>> by_group;
    for (const auto& [unid, parts] : batch_.parts()) by_group[parts.group].push_back(unid);
    Versions newest;
    for (const auto& [group, unids] : by_group) {
      look_up(catalog_.layout(batch_.groups()[group].place).tables.front(), unids, " AND _deleted_at IS NULL",
              newest);
    }
    if (on_delete_ == OnDelete::kKeep) {
      // A kept document keeps the parts of its last save, in whichever form that was.
      std::vector<Unid> marked;
      for (const auto& entry : batch_.parts()) {
        if (!newest.contains(entry.first)) marked.push_back(entry.first);
      }
      for (const Layout& layout : catalog_.layouts()) look_up(layout.tables.front(), marked, "", newest);
    }
    for (const auto& [unid, version] : newest) {
      if (batch_.parts().at(unid).version == version) current_.push_back(unid);
    }
    std::ranges::sort(current_);
  }

  // At least the batch's documents. Reading a short table is far cheaper than asking for each of many keys.
  Versions stored_versions(const std::string& table) {
    Versions stored;
    if (changes_ > kKeysAtOnce) {
      std::int64_t rows = 0;
      const std::string first = database_.first_rows(
          fmt::format("SELECT _unid FROM {} ORDER BY _unid", database_.quote_table(table)), changes_);
      database_.query(fmt::format("SELECT count(*) FROM ({}) f", first), {Storage::kInteger},
                      [&rows](Row row) { rows = row[0].integer; });
      if (std::cmp_less(rows, changes_)) {
        if (rows > 0) read_versions(select_versions(table), stored);
        return stored;
      }
    }
    std::vector<Unid> unids;
    for_each_change(batch_, on_delete_, [&](const Batch::Change& change) { unids.push_back(change.unid); });
    look_up(table, unids, "", stored);
    return stored;
  }

  // Returns the documents whose rows stay.
  Versions remove_outdated(const std::string& table) {
    Versions stored = stored_versions(table);
    if (stored.empty()) return stored;
    std::vector<Unid> outdated;
    for_each_change(batch_, on_delete_, [&](const Batch::Change& change) {
      const auto found = stored.find(change.unid);
      if (found == stored.end() || found->second > change.version) return;
      outdated.push_back(change.unid);
      stored.erase(found);
    });
    for_each_key_list(std::span(outdated), std::identity(), [&](const std::string& keys) {
      database_.execute(
          fmt::format("DELETE FROM {} WHERE _unid IN ({})", database_.quote_table(table), keys));
    });
    return stored;
  }

  Database& database_;
  const Catalog& catalog_;
  const Batch& batch_;
  OnDelete on_delete_;
  std::size_t changes_ = 0;
  std::vector<Unid> current_;  // The documents whose parts in the batch are their newest.
};

}  // namespace

void write_parts(Database& database, const Catalog& catalog, const Batch& batch, OnDelete on_delete) {
  PartWriter writer(database, catalog, batch, on_delete);
  writer.write(attachments_table(), &Batch::Parts::attachments);
  writer.write(unavailable_items_table(), &Batch::Parts::unavailable_items);
}

}  // namespace notestream::sinks
