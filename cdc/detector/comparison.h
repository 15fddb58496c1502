#pragma once

#include <string>
#include <vector>

#include "cdc/detector/digest.h"
#include "cdc/detector/filter.h"
#include "cdc/detector/outbox.h"
#include "cdc/sources/source.h"
#include "state/ledger.h"

namespace notestream::cdc {

// Compares one scan with the ledger. Every decision about what is a change is made here.
class Comparison : public Visitor {
 public:
  // kEveryDocument is for a formula whose verdicts the clock has changed.
  enum class Reading : std::uint8_t { kChangedDocuments, kEveryDocument };
  struct Options {
    Reading reading = Reading::kChangedDocuments;
    bool accept_missing = false;
  };
  Comparison(state::Ledger& ledger, Outbox& outbox, Filter& filter, Options options, Tally& tally);

  bool listed(const Note& note) override;
  void read(const Note& note, Document& document) override;
  void unreadable(const Note& note, std::string_view reason) override;

  // These are for after a scan that listed every note.
  struct Absence {
    std::uint64_t missing = 0;  // Live in the ledger, and not listed.
    std::uint64_t known = 0;    // Live in the ledger before this scan, less those that it found deleted.
  };
  // Also repeats the deletions that are still in flight, whose stubs may be gone by now.
  Absence count_absent(const ScanResult& scan, const Task& task);
  // From now on they are deleted by absence only with consent.
  void hold_absent(const ScanResult& scan, const Task& task);
  // With consent all of them, and else those that the source confirms as absent.
  void delete_absent(const ScanResult& scan, Source& source, Task& task);
  // Documents that stay although they are hidden or absent.
  std::uint64_t held() const { return held_; }

  // Applies changes of ancestors to the responses that are selected through them. True when some have come
  // into the selection, which takes another scan of every note to read them.
  bool settle_responses(const Task& task);

  // "UNID: reason"
  const std::string& first_failure() const { return first_failure_; }

 private:
  void look_up(const Unid& unid);
  void hidden(const Note& note);
  void hold(const Unid& unid, state::Entry& entry);
  bool select(const Document& document);
  std::optional<bool> selected_through_ancestors(const state::Entry& entry);
  void upsert(const Note& note, Document& document);
  void remove(const Note& note, Deletion::Reason reason, Instant time);
  bool due(const Note& note) const;
  bool skipped(const Note& note) const;
  void mark_listed();
  bool was_listed(const state::Entry& entry) const;
  bool is_absent(const state::Entry& entry, const ScanResult& scan) const;

  state::Ledger& ledger_;
  state::Head& head_;
  Outbox& outbox_;
  Filter& filter_;
  Options options_;
  Tally& tally_;
  Instant started_ = now();
  std::uint64_t earlier_entries_;
  std::vector<bool> listed_;  // By ordinal, for the earlier entries. Later ones come from this scan.
  std::uint64_t listed_count_ = 0;
  std::uint64_t held_ = 0;

  // The entry that was last looked up: a read mostly follows its listing at once.
  std::optional<Unid> unid_;
  state::Entry entry_;
  bool known_ = false;
  bool entry_changed_ = false;
  state::Entry ancestor_;
  Digest digest_{ledger_};

  std::string first_failure_;
};

}  // namespace notestream::cdc
