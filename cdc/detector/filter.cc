#include "cdc/detector/filter.h"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "cdc/notes/mime.h"
#include "proto/text.h"

namespace notestream::cdc {
namespace {

using Responses = formula::Selection::Responses;

// What a Domino Directory holds that lets someone log in as another.
constexpr std::array<std::string_view, 4> kPasswordItems{"HTTPPassword", "dspHTTPPassword",
                                                         "$dspHTTPPassword", "PasswordDigest"};
constexpr std::array<std::string_view, 4> kFormsWithIds{"Person", "Server", "Certifier", "Database"};
constexpr std::array<std::string_view, 3> kIdFiles{"UserID", "ServerID", "CertID"};

bool among(std::string_view name, const auto& names) {
  return std::ranges::any_of(names, [name](std::string_view known) {
    return name.size() == known.size() && same_name(name, known);
  });
}

bool is_directory_entry(const Document& document) {
  const Item* type = find_item(document, "Type");
  return among(document.place().form(), kFormsWithIds) ||
         (type != nullptr && !type->texts().empty() && among(type->texts(0), kFormsWithIds));
}

bool is_id_file(const Attachment& attachment) {
  return among(attachment.name(), kIdFiles) || fold_name(attachment.name()).ends_with(".id");
}

template <typename T, typename Predicate>
std::uint64_t erase_where(google::protobuf::RepeatedPtrField<T>& field, Predicate unwanted) {
  int kept = 0;
  for (int i = 0; i < field.size(); ++i) {
    if (!unwanted(field[i])) field.SwapElements(kept++, i);
  }
  const int erased = field.size() - kept;
  if (erased > 0) field.DeleteSubrange(kept, erased);
  return static_cast<std::uint64_t>(erased);
}

}  // namespace

Filter::Patterns::Patterns(const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    // Only * is special: the names of forms hold brackets and backslashes.
    std::string& escaped = patterns_.emplace_back();
    for (const char c : fold_name(pattern)) {
      if (c == '[' || c == '?' || c == '\\') escaped += '\\';
      escaped += c;
    }
  }
}

bool Filter::Patterns::match(const std::string& name) {
  constexpr std::size_t kMostAnswers = 100'000;
  if (patterns_.empty()) return false;
  if (const auto known = answers_.find(name); known != answers_.end()) return known->second;
  if (answers_.size() >= kMostAnswers) answers_.clear();
  const std::string folded = fold_name(name);
  const auto fits = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), folded.c_str(), 0) == 0;
  };
  return answers_[name] = std::ranges::any_of(patterns_, fits);
}

Filter::Filter(FilterOptions options)
    : options_(std::move(options)), forms_(options_.exclude_forms), items_(options_.exclude_items) {
  if (!options_.select.empty()) selection_.emplace(options_.select, options_.formula);
  options_.attachments = options_.attachments && !items_.match("$FILE");
}

bool Filter::selects_responses() const { return selection_ && selection_->responses() != Responses::kNone; }

Filter::Verdict Filter::judge(const Document& document, Instant now, Tally& tally) {
  if (forms_.match(document.place().form())) return Verdict::kExcluded;
  if (!selection_) return Verdict::kSelected;
  const auto verdict = selection_->evaluate(document, now);
  if (verdict == formula::Selection::Verdict::kSelected) return Verdict::kSelected;
  if (verdict == formula::Selection::Verdict::kError) tally.add("formula_errors");
  return selects_responses() && Unid::parse(document.parent_unid()) ? Verdict::kUpToAncestors
                                                                    : Verdict::kExcluded;
}

std::optional<bool> Filter::selected_through(
    Unid parent, const std::function<std::optional<Relative>(const Unid&)>& find) const {
  // Notes nests responses 32 deep. A longer chain is most likely a circle.
  constexpr int kDeepest = 256;
  const int generations = selection_ && selection_->responses() == Responses::kChildren ? 1 : kDeepest;
  for (int generation = 0; generation < generations; ++generation) {
    const std::optional<Relative> ancestor = find(parent);
    if (!ancestor) return std::nullopt;
    if (ancestor->verdict == Verdict::kSelected) return true;
    if (!ancestor->parent) break;
    parent = *ancestor->parent;
  }
  return false;
}

bool Filter::excludes_item(const std::string& name) {
  return items_.match(name) || (!options_.include_secrets && among(name, kPasswordItems));
}

[[gnu::flatten]] void Filter::strip(Document& document, Tally& tally) {
  if (!options_.attachments || !document.attachments().empty()) strip_attachments(document, tally);
  erase_where(*document.mutable_items(), [&](const Item& item) {
    if (!excludes_item(item.name())) return false;
    tally.add(items_.match(item.name()) ? "excluded_items" : "password_hashes_left_out");
    // Without this, the document would look open to all.
    if (item.readers()) document.set_readers_unknown(true);
    return true;
  });
}

[[gnu::noinline]] void Filter::strip_attachments(Document& document, Tally& tally) const {
  auto& attachments = *document.mutable_attachments();
  if (!options_.attachments) {
    tally.add("attachments_left_out", erase_where(attachments, [](const Attachment&) { return true; }));
    for (Item& item : *document.mutable_items()) {
      if (!item.mime().empty()) notes::remove_attached_files(*item.mutable_mime());
    }
  } else if (!options_.include_secrets && is_directory_entry(document)) {
    tally.add("id_files_left_out", erase_where(attachments, is_id_file));
  }
}

std::uint64_t Filter::fingerprint(std::string_view salt) const {
  const std::string text = fmt::format(
      "{}\n{} {} {} {} {} {}", options_.select, options_.formula.ignore_case, options_.formula.time_zone,
      options_.exclude_forms, options_.exclude_items, options_.include_secrets, options_.attachments);
  return XXH3_64bits_withSeed(text.data(), text.size(), XXH3_64bits(salt.data(), salt.size()));
}

}  // namespace notestream::cdc
