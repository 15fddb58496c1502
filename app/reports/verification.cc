#include "app/reports/verification.h"

#include <algorithm>
#include <map>
#include <random>
#include <unordered_map>
#include <unordered_set>

#include "app/agent/designs.h"
#include "app/reports/verification_lag.h"
#include "cdc/detector/read_selected.h"
#include "proto/text.h"

namespace notestream::app {
namespace {

using sinks::Difference;
using Verdict = Verification::Verdict;
using Unids = std::unordered_set<Unid>;

// One comparison, of some UNIDs or of all. It adds to the result.
class Look {
 public:
  Look(const Settings& settings, Unids only, const Standing& standing, Verification& result, Task& task)
      : settings_(settings),
        only_(std::move(only)),
        standing_(standing),
        result_(result),
        task_(task),
        waiting_(waiting_in_log(settings, standing, task)),
        audit_(settings.sink,
               [this](const Difference& difference) { found_[difference.unid].push_back(difference); }) {
    for (const Verification::Form& form : result.forms) add_form(form.place);
  }

  void run(cdc::Source& source) {
    const std::string replica = source.open().replica_id;
    if (const std::string held = audit_.replica_id(); !replica.empty() && !held.empty() && held != replica) {
      throw Error(
          "the target holds the database with the replica ID {}, and the source has {}: check --name and "
          "--to",
          held, replica);
    }
    read_documents(source);
    read_rows(source);
    read_strays(source);
  }

  bool met(const Unid& unid) const { return met_.contains(unid); }

  // Takes the suspects' documents and rows out of the result, for another look at them.
  Unids withdraw() {
    Unids unids;
    for (const Verification::Suspect& suspect : result_.suspects) {
      unids.insert(suspect.unid);
      Verification::Counts& counts = result_.forms[suspect.form].counts;
      --counts.of(suspect.verdict, suspect.on_its_way);
      if (suspect.verdict == Verdict::kSurplus) --counts.sql;
    }
    for (const Unid& unid : unids) {
      for (std::size_t form = 0; form < forms_.size(); ++form) {
        if (forms_[form].left_out || !forms_[form].documents.has(unid)) continue;
        --result_.forms[form].counts.notes;
        if (!rowless_.contains(unid)) --result_.forms[form].counts.sql;
      }
    }
    result_.suspects.clear();
    result_.faults.clear();
    result_.on_their_way.clear();
    return unids;
  }

 private:
  static constexpr std::size_t kBatch = 8192;
  static constexpr std::size_t kMostLookups =
      1000;  // More UNIDs than this are faster found by listing the rows.

  struct Form {
    Hashes documents;
    bool left_out = false;                              // By the mapping.
    std::optional<std::vector<std::uint32_t>> sharing;  // The forms whose rows are in this one's table.
  };
  struct Compared {
    Unid unid;
    std::uint32_t form = 0;
    bool late = false;
  };

  bool covers(const Unid& unid) const { return only_.empty() || only_.contains(unid); }

  void add_form(const Place& place) {
    numbers_.emplace(std::pair(place.kind(), fold_name(place.form())), forms_.size());
    forms_.emplace_back();
  }

  std::uint32_t form_of(const Place& place) {
    if (!forms_.empty()) {
      const Place& last = result_.forms[last_form_].place;
      if (last.kind() == place.kind() && last.form() == place.form()) return last_form_;
    }
    const auto found = numbers_.find({place.kind(), fold_name(place.form())});
    if (found != numbers_.end()) return last_form_ = found->second;
    add_form(place);
    result_.forms.push_back({.place = place});
    return static_cast<std::uint32_t>(forms_.size() - 1);
  }

  void keep(const Difference& difference, bool late) {
    auto& details = late ? result_.on_their_way : result_.faults;
    if (details.size() < Verification::kMostDetails) details.push_back(difference);
  }

  void count(const Verification::Suspect& suspect) {
    ++result_.forms[suspect.form].counts.of(suspect.verdict, suspect.on_its_way);
    if (settings_.verify.repair || result_.suspects.size() < Verification::kMostSuspects) {
      result_.suspects.push_back(suspect);
    }
  }

  void settle(const Compared& compared, const std::vector<Difference>& differences) {
    const bool late = compared.late || waiting_.has(compared.unid);
    Verdict verdict = Verdict::kDiffering;
    for (const Difference& difference : differences) {
      if (difference.kind == Difference::Kind::kMissingRow) verdict = Verdict::kMissing;
      keep(difference, late);
    }
    count({.unid = compared.unid, .form = compared.form, .verdict = verdict, .on_its_way = late});
    if (rowless_.size() < Verification::kMostSuspects) rowless_.insert(compared.unid);
    if (late && standing_.since) unseen_.add(compared.unid);
  }

  void settle_reported() {
    for (; pending_.size() > audit_.pending(); pending_.pop_front()) {
      if (found_.empty()) continue;
      if (const auto found = found_.extract(pending_.front().unid)) settle(pending_.front(), found.mapped());
    }
  }

  void compare(const cdc::Note& note, Document& document) {
    const std::uint32_t form = form_of(document.place());
    forms_[form].documents.add(note.unid);
    forms_[form].left_out = !audit_.add(document);
    if (forms_[form].left_out) return;
    ++result_.forms[form].counts.notes;
    pending_.push_back({.unid = note.unid, .form = form, .late = standing_.has_yet_to_see(note)});
    settle_reported();
  }

  void must_have_no_row(const cdc::Note& note) {
    gone_.add(note.unid);
    if (standing_.since && standing_.has_yet_to_see(note)) unseen_.add(note.unid);
  }

  bool wanted(const cdc::Note& note) {
    if (!covers(note.unid)) return false;
    if (!only_.empty()) met_.insert(note.unid);
    using enum cdc::Note::State;
    if (note.state == kHidden) unreadable(note.unid, "it is hidden from this login");
    if (note.state == kStub || note.state == kSoftDeleted) must_have_no_row(note);
    return true;
  }

  void unreadable(const Unid& unid, std::string_view reason) {
    unread_.add(unid);
    if (++result_.failed <= Verification::kMostDetails)
      result_.unreadable.push_back({unid, std::string(reason)});
  }

  void read_documents(cdc::Source& source) {
    cdc::Filter filter(settings_.filter);
    cdc::Note current;
    const cdc::DocumentVisitor visitor{
        .read = [&](Document& document) { compare(current, document); },
        .unreadable = [this](const Unid& unid, std::string_view reason) { unreadable(unid, reason); },
        .wanted = [this](const cdc::Note& note) { return wanted(note); },
        .judged =
            [&](const cdc::Note& note, bool selected) {
              current = note;
              if (!selected) must_have_no_row(note);
            }};
    scan_ = cdc::read_selected(source, filter, visitor, task_);
    // A server may not even give their UNIDs.
    if (const std::uint64_t hidden = scan_.tally["hidden_documents"]; hidden > 0) {
      scan_.incomplete = fmt::format("{} documents are hidden from this login", hidden);
      if (only_.empty()) result_.failed += hidden;
    }
    audit_.flush();
    settle_reported();
    for (Form& form : forms_) form.documents.sort();
    for (Hashes* hashes : {&gone_, &unread_, &unseen_}) hashes->sort();
    if (!scan_.incomplete.empty()) result_.incomplete = scan_.incomplete;
  }

  const std::vector<std::uint32_t>& sharing(std::uint32_t table) {
    auto& forms = forms_[table].sharing;
    if (forms) return *forms;
    std::vector<std::uint32_t> found{table};
    for (std::uint32_t form = 0; form < forms_.size(); ++form) {
      if (form != table && audit_.same_table(result_.forms[form].place, result_.forms[table].place)) {
        found.push_back(form);
      }
    }
    return forms.emplace(std::move(found));
  }

  bool is_document(const Unid& unid) const {
    return std::ranges::any_of(forms_, [&unid](const Form& form) { return form.documents.has(unid); });
  }

  void surplus(const Unid& unid, std::uint32_t form) {
    const bool late = waiting_.has(unid) || unseen_.has(unid) || (standing_.has_state && !standing_.since);
    count({.unid = unid, .form = form, .verdict = Verdict::kSurplus, .on_its_way = late});
    keep({.kind = Difference::Kind::kSurplusRow, .unid = unid, .place = result_.forms[form].place}, late);
  }

  void unproven(std::string_view reason) {
    ++result_.unproven;
    if (result_.incomplete.empty()) result_.incomplete = reason;
  }

  void judge_row(const Unid& unid, const Place& place) {
    if (!covers(unid)) return;
    if (!only_.empty()) met_.insert(unid);
    const std::uint32_t table = form_of(place);
    for (const std::uint32_t form : sharing(table)) {
      if (!forms_[form].documents.has(unid)) continue;
      if (!forms_[form].left_out) ++result_.forms[form].counts.sql;
      rowless_.erase(unid);
      return;
    }
    judge_unmatched(unid, table);
  }

  // A row whose table should have none for this UNID, if the source has told the whole truth.
  void judge_unmatched(const Unid& unid, std::uint32_t table) {
    ++result_.forms[table].counts.sql;
    if (unread_.has(unid)) return;
    if (gone_.has(unid) || is_document(unid)) {
      surplus(unid, table);
    } else if (!scan_.incomplete.empty()) {
      unproven(scan_.incomplete);
    } else if (result_.forms[table].place.kind() == Place::PROFILE && !scan_.covers_profiles) {
      unproven("it does not list profile documents");
    } else {
      unlisted_.emplace_back(unid, table);
    }
  }

  // A server's listing can pass over a document that is being written.
  void settle_unlisted(cdc::Source& source) {
    if (unlisted_.empty()) return;
    std::vector<Unid> absent;
    absent.reserve(unlisted_.size());
    for (const auto& [unid, form] : unlisted_) absent.push_back(unid);
    source.keep_only_absent(absent, task_);
    std::ranges::sort(absent);
    for (const auto& [unid, form] : unlisted_) {
      if (std::ranges::binary_search(absent, unid)) {
        surplus(unid, form);
      } else {
        unproven("the server has documents that it did not list");
      }
    }
    unlisted_.clear();
  }

  void read_rows(cdc::Source& source) {
    const auto visit = [&](const Unid& unid, const Place& place) {
      judge_row(unid, place);
      if (unlisted_.size() >= kBatch) settle_unlisted(source);
    };
    if (only_.empty() || only_.size() > kMostLookups) {
      audit_.for_each_live_row(visit, task_);
    } else {
      for (const Unid& unid : only_) {
        for (const Place& place : audit_.live_places(unid)) visit(unid, place);
      }
    }
    settle_unlisted(source);
  }

  // The attachments of a compared document were compared with it.
  void read_strays(cdc::Source& source) {
    const auto doubtful = [this](const Unid& unid) {
      task_.throw_if_stopped();
      return std::ranges::none_of(
          forms_, [&unid](const Form& form) { return !form.left_out && form.documents.has(unid); });
    };
    for (const Unid& unid : audit_.stray_attachments(std::vector(only_.begin(), only_.end()), doubtful)) {
      if (!only_.empty()) met_.insert(unid);
      judge_unmatched(unid, form_of(Verification::stray_attachments()));
    }
    settle_unlisted(source);
  }

  const Settings& settings_;
  Unids only_;
  Standing standing_;
  Verification& result_;
  Task& task_;
  Hashes waiting_;  // Has an event that the sink has not applied.
  sinks::Audit audit_;

  std::map<std::pair<Place::Kind, std::string>, std::uint32_t> numbers_;
  std::deque<Form> forms_;  // Beside those of the result.
  std::uint32_t last_form_ = 0;
  std::deque<Compared> pending_;  // What the audit may still report on.
  std::unordered_map<Unid, std::vector<Difference>> found_;
  Hashes gone_;  // Deleted or not selected.
  Hashes unread_;
  Hashes unseen_;  // Changed after the since-timestamp, so that a row may be left over.
  Unids met_;      // Those of `only_` that either side has.
  Unids rowless_;  // The suspect documents for which no row was counted.
  cdc::ScanResult scan_;
  std::vector<std::pair<Unid, std::uint32_t>> unlisted_;
};

std::unique_ptr<cdc::Source> open_source(Settings settings, Task& task) {
  settings.design_columns = false;
  return open_with_designs(settings, task);
}

}  // namespace

std::uint64_t& Verification::Counts::of(Verdict verdict, bool late) {
  if (late) return on_its_way;
  if (verdict == Verdict::kMissing) return missing;
  return verdict == Verdict::kSurplus ? surplus : differing;
}

Place Verification::stray_attachments() {
  Place place;
  place.set_form("(attachments of no document)");
  return place;
}

Verification::Counts Verification::total() const {
  Counts sum;
  for (const auto& [place, counts] : forms) {
    sum.notes += counts.notes;
    sum.sql += counts.sql;
    sum.missing += counts.missing;
    sum.differing += counts.differing;
    sum.surplus += counts.surplus;
    sum.on_its_way += counts.on_its_way;
  }
  return sum;
}

std::vector<Unid> draw_sample(const Settings& settings, Task& task) {
  std::vector<Unid> sample;
  std::mt19937_64 random(std::random_device{}());
  std::uint64_t offered = 0;
  const auto offer = [&](const Unid& unid) {
    const std::uint64_t slot = std::uniform_int_distribution<std::uint64_t>(0, offered++)(random);
    if (sample.size() < settings.verify.sample) {
      sample.push_back(unid);
    } else if (slot < sample.size()) {
      sample[slot] = unid;
    }
  };
  const bool must_read = !settings.filter.select.empty() || !settings.filter.exclude_forms.empty();
  const cdc::DocumentVisitor visitor{
      .read = [&](const Document& document) { offer(Unid::parse(document.unid()).value_or(Unid())); },
      .unreadable = [&](const Unid& unid, std::string_view) { offer(unid); },
      .wanted =
          [&](const cdc::Note& note) {
            if (!must_read && note.state == cdc::Note::State::kLive) offer(note.unid);
            return must_read;
          }};
  cdc::Filter filter(settings.filter);
  cdc::read_selected(*open_source(settings, task), filter, visitor, task);
  return sample;
}

Verification verify(const Settings& settings, Task& task) {
  constexpr int kMostWaits = 4;
  constexpr std::chrono::milliseconds kWait(1500);  // Longer than the default pause between two polls.

  const auto source = open_source(settings, task);
  const std::vector<Unid>& named = settings.verify.unids;
  Verification result;
  Standing standing(settings);
  auto look = std::make_unique<Look>(settings, Unids(named.begin(), named.end()), standing, result, task);
  look->run(*source);
  for (const Unid& unid : named) {
    if (settings.verify.sample == 0 && !look->met(unid)) {
      throw Error("neither the source nor the target has the document {}", unid.text());
    }
  }

  for (int waits = 0; waits < kMostWaits; ++waits) {
    const Verification::Counts total = result.total();
    const std::uint64_t suspects = total.faults() + total.on_its_way;
    if (suspects == 0 || suspects > Verification::kMostSuspects) break;
    // Even what looks like a fault gets a second look, if the tables changed during the first.
    if (total.on_its_way == 0 && waits > 0) break;
    if (total.on_its_way > 0) task.sleep(kWait);
    task.throw_if_stopped();
    if (const Standing before = std::exchange(standing, Standing(settings)); before == standing) break;
    Unids again = look->withdraw();
    look.reset();
    look = std::make_unique<Look>(settings, std::move(again), standing, result, task);
    look->run(*source);
  }
  return result;
}

}  // namespace notestream::app
