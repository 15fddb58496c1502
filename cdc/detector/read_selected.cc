#include "cdc/detector/read_selected.h"

#include <unordered_map>

namespace notestream::cdc {
namespace {

class EveryDocument : public Visitor {
 public:
  explicit EveryDocument(DocumentVisitor visitor) : visitor_(std::move(visitor)) {}

  bool listed(const Note& note) override {
    return (!visitor_.wanted || visitor_.wanted(note)) && note.state == Note::State::kLive;
  }
  void read(const Note& note, Document& document) override {
    if (visitor_.judged) visitor_.judged(note, true);
    visitor_.read(document);
  }
  void unreadable(const Note& note, std::string_view reason) override {
    visitor_.unreadable(note.unid, reason);
  }

 private:
  DocumentVisitor visitor_;
};

using Family = std::unordered_map<Unid, Filter::Relative>;

// A response can be listed before its parent, so these formulas take a scan of their own.
Family read_family(Source& source, Filter& filter, Instant at, Task& task) {
  Family family;
  Tally ignored;
  const auto enter = [&](const Document& document) {
    const Filter::Relative relative{.verdict = filter.judge(document, at, ignored),
                                    .parent = Unid::parse(document.parent_unid())};
    if (relative.parent || relative.verdict == Filter::Verdict::kSelected) {
      family.insert_or_assign(Unid::parse(document.unid()).value_or(Unid()), relative);
    }
  };
  EveryDocument visitor({.read = enter, .unreadable = [](const Unid&, std::string_view) {}});
  source.scan({}, visitor, task);
  return family;
}

}  // namespace

ScanResult read_selected(Source& source, Filter& filter, const DocumentVisitor& visitor, Task& task) {
  const Instant at = now();
  const Family family = filter.selects_responses() ? read_family(source, filter, at, task) : Family();
  const auto find = [&family](const Unid& unid) {
    const auto found = family.find(unid);
    return found == family.end() ? std::nullopt : std::optional(found->second);
  };

  Tally tally;
  const auto selected = [&](const Document& document) {
    const Filter::Verdict verdict = filter.judge(document, at, tally);
    if (verdict != Filter::Verdict::kUpToAncestors) return verdict == Filter::Verdict::kSelected;
    return filter.selected_through(Unid::parse(document.parent_unid()).value_or(Unid()), find)
        .value_or(false);
  };
  Note current;
  const auto pass_on = [&](Document& document) {
    const bool is_selected = selected(document);
    if (visitor.judged) visitor.judged(current, is_selected);
    if (!is_selected) {
      tally.add("documents_not_selected");
      return;
    }
    filter.strip(document, tally);
    visitor.read(document);
  };
  EveryDocument every({.read = pass_on,
                       .unreadable = visitor.unreadable,
                       .wanted = visitor.wanted,
                       .judged = [&current](const Note& note, bool) { current = note; }});
  ScanResult result = source.scan({}, every, task);
  result.tally.add(tally);
  return result;
}

}  // namespace notestream::cdc
