#include "tests/app/simulation/world.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cdc/notes/sha.h"

namespace notestream::testing {
namespace {

using State = cdc::Note::State;
using Lines = std::multiset<std::string>;

// No more than may go missing without --accept-missing.
constexpr std::uint32_t kDocuments = 10;
// In lower case, so that forms and items have the names of their tables and columns.
constexpr std::array kForms{"invoice", "ticket", "contract"};

Item& add_item(Document& document, const std::string& name, Item::Type type) {
  Item& item = *document.add_items();
  item.set_name(name);
  item.set_type(type);
  return item;
}

// A widened column spells 7 as [7] or ["7"].
std::string bare(std::string cell) {
  std::erase_if(cell, [](char c) { return c == '[' || c == ']' || c == '"'; });
  return cell;
}

Lines lines_of(const NotesModel& model) {
  Lines lines;
  for (const auto& [unid, stored] : model.notes) {
    if (stored.note.state != State::kLive) continue;
    const std::string row = stored.document.place().form() + ' ' + unid.text();
    lines.insert(row + " lives");
    for (const Item& item : stored.document.items()) {
      lines.insert(fmt::format("{} {}={}{}", row, item.name(), fmt::join(item.texts(), ","),
                               fmt::join(item.numbers(), ",")));
    }
    for (const Attachment& file : stored.document.attachments())
      lines.insert(fmt::format("file {} {}={}", unid.text(), file.name(), file.content()));
  }
  return lines;
}

Lines lines_of(SqlTarget& target) {
  Lines lines;
  for (const std::string& table : target.tables()) {
    std::vector<std::string> columns = target.columns(table);
    std::erase_if(columns, [](const std::string& name) { return name.starts_with('_'); });
    columns.insert(columns.begin(), {"_unid", "_deleted_at"});
    for (const Cells& cells : target.rows(fmt::format("SELECT {} FROM {}", fmt::join(columns, ","), table))) {
      const std::string row = table + ' ' + cells[0].value_or("");
      if (!cells[1]) lines.insert(row + " lives");
      for (std::size_t i = 2; i < cells.size(); ++i) {
        if (const Cell& cell = cells[i]) lines.insert(fmt::format("{} {}={}", row, columns[i], bare(*cell)));
      }
    }
  }
  for (const Cell& file : target.column("SELECT _unid || ' ' || name || '=' || content FROM _attachments"))
    lines.insert("file " + file.value_or("NULL"));
  return lines;
}

std::vector<std::string> only_in(const Lines& these, const Lines& others) {
  std::vector<std::string> lines;
  std::ranges::set_difference(these, others, std::back_inserter(lines));
  return lines;
}

}  // namespace

World::World(Dice& dice) : dice_(dice) {
  for (std::uint32_t changes = dice_.below(20); changes > 0; --changes) change();
}

Document World::draft(const Unid& unid) {
  Document document;
  document.set_unid(unid.text());
  set_timestamp(*document.mutable_created(), NotesModel().clock);
  const auto known = model_.notes.find(unid);
  if (known == model_.notes.end() || dice_.one_in(3)) {
    document.mutable_place()->set_form(kForms.at(dice_.below(kForms.size())));
  } else {
    *document.mutable_place() = known->second.document.place();
  }
  const std::string stamp = fmt::format("draft {}", ++drafts_);
  add_item(document, "subject", Item::TEXT).add_texts(stamp);
  if (dice_.one_in(12)) {
    add_item(document, "amount", Item::TEXT).add_texts("unknown");
  } else if (dice_.one_in(12)) {
    Item& list = add_item(document, "amount", Item::NUMBER_LIST);
    list.add_numbers(drafts_);
    list.add_numbers(0.5);
  } else {
    add_item(document, "amount", Item::NUMBER).add_numbers(drafts_ / 4.0);
  }
  if (dice_.one_in(2)) add_item(document, fmt::format("note{}", dice_.below(3)), Item::TEXT).add_texts(stamp);
  for (std::uint32_t files = dice_.one_in(3) ? 1 + dice_.below(2) : 0; files > 0; --files) {
    Attachment& file = *document.add_attachments();
    file.set_name(fmt::format("scan{}.txt", files));
    file.set_content(file.name() + " of " + stamp);
    file.set_size(file.content().size());
    file.set_sha256(notes::Sha(notes::Sha::Kind::kSha256).add(file.content()).hex());
  }
  return document;
}

bool World::change() {
  using std::chrono::hours;
  while (!edit_times_.insert(model_.clock + model_.tick).second) model_.clock += model_.tick;
  const Unid unid = Unid::parse(fmt::format("{:032X}", 1 + dice_.below(kDocuments))).value_or(Unid());
  const auto known = model_.notes.find(unid);
  const bool stored = known != model_.notes.end();
  switch (dice_.below(24)) {
    case 0:
    case 1:
    case 2:
      if (stored) model_.remove(unid);
      return true;
    case 3:
      if (is_live(unid.text())) model_.remove(unid, State::kSoftDeleted);
      return true;
    case 4:
      return model_.notes.erase(unid) == 0;
    case 5:
      model_.purge_stubs();
      return true;
    case 6:
      backup_ = model_;
      return true;
    case 7:
      if (dice_.one_in(2)) backup_.clock = model_.clock;
      model_ = backup_;
      return false;
    case 8:
      model_.become_new_replica();
      return true;
    case 9:
      model_.clock += hours(1 + dice_.below(1000));
      return true;
    case 10:
      model_.clock -= Hundredths(dice_.one_in(2) ? dice_.below(50) : dice_.below(100'000'000));
      return false;
    case 11:
    case 12: {
      // Edited on another replica long ago, and the winner even with the same sequence number.
      Document late = draft(unid);
      late.set_sequence((stored ? known->second.note.sequence : 1) + dice_.below(3));
      set_timestamp(*late.mutable_modified(), NotesModel().clock - hours(100'000 - drafts_));
      model_.replicate(std::move(late));
      return true;
    }
    default:
      model_.save(draft(unid));
      return true;
  }
}

bool World::is_live(const std::string& unid) const {
  const auto known = model_.notes.find(Unid::parse(unid).value_or(Unid()));
  return known != model_.notes.end() && known->second.note.state == State::kLive;
}

void World::check(SqlTarget& target) const {
  const Lines expected = lines_of(model_);
  const Lines found = lines_of(target);
  if (found == expected) return;
  throw Error("SQL lacks {} and has in excess {}", only_in(expected, found), only_in(found, expected));
}

}  // namespace notestream::testing
