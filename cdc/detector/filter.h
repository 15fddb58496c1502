#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/tally.h"
#include "cdc/formula/selection.h"
#include "proto/event.h"
#include "proto/unid.h"

namespace notestream::cdc {

struct FilterOptions {
  std::string select;
  formula::Options formula;
  // Names in any case, where * stands for any text.
  std::vector<std::string> exclude_forms;
  std::vector<std::string> exclude_items;
  bool include_secrets = false;
  bool attachments = true;
};

// Which documents go into the log, and with what. For one thread.
class Filter {
 public:
  // Throws UsageError for a formula that cannot be used.
  explicit Filter(FilterOptions options);

  // The numbers are stored in the ledger.
  enum class Verdict : std::uint8_t {
    kSelected = 0,
    kExcluded = 1,
    kUpToAncestors = 2,  // A response that is selected only with its parent or a further ancestor.
  };
  Verdict judge(const Document& document, Instant now, Tally& tally);

  struct Relative {
    Verdict verdict;
    std::optional<Unid> parent;
  };
  // Settles kUpToAncestors. Nothing when it depends on an ancestor that `find` does not know.
  std::optional<bool> selected_through(Unid parent,
                                       const std::function<std::optional<Relative>(const Unid&)>& find) const;
  bool selects_responses() const;

  bool excludes_form(const std::string& name) { return forms_.match(name); }
  bool excludes_item(const std::string& name);
  // Removes what must not reach the log.
  void strip(Document& document, Tally& tally);

  bool clock_matters(Instant a, Instant b) const { return selection_ && selection_->clock_matters(a, b); }
  // Differs between two filters that can treat a document differently, and for another `salt`.
  std::uint64_t fingerprint(std::string_view salt) const;

 private:
  // Patterns that remember their answers, since the same few names come again and again.
  class Patterns {
   public:
    explicit Patterns(const std::vector<std::string>& patterns);
    bool match(const std::string& name);

   private:
    std::vector<std::string> patterns_;
    std::unordered_map<std::string, bool> answers_;
  };

  void strip_attachments(Document& document, Tally& tally) const;

  FilterOptions options_;
  std::optional<formula::Selection> selection_;
  Patterns forms_;
  Patterns items_;
};

}  // namespace notestream::cdc
