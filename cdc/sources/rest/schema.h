#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cdc/sources/rest/json.h"
#include "cdc/sources/source.h"

namespace notestream::rest {

// The virtual field that names a document's attachments.
inline constexpr std::string_view kFilesField = "$FILES";

struct Field {
  std::string item_name;
  std::uint16_t flags = 0;  // Notes' ITEM_ bits.
  bool is_list = false;
  bool is_time = false;
  bool is_rich_text = false;
};

// A form, as the mode in which documents are read shows it.
struct Form {
  std::string name;
  bool has_mode = false;
  bool has_read_formula = false;                     // Which can refuse single documents.
  std::map<std::string, Field, std::less<>> fields;  // By their keys in JSON, as spelt and folded.

  const Field* find(std::string_view key) const;
  bool has_item(std::string_view item_name) const;
};

// What a scope lets its users see.
class Schema {
 public:
  Schema() = default;
  // From the answer to /scope.
  Schema(Json scope, std::string mode);

  // By name or alias, in any case.
  const Form* find(std::string_view name) const;
  const std::vector<Form>& forms() const { return forms_; }
  // The forms that have the mode, with the fields that it shows.
  const std::vector<cdc::FormDesign>& designs() const { return designs_; }
  const std::string& mode() const { return mode_; }
  // "dql" where that shows every document that mode() does, since it can be made narrow.
  const std::string& listing_mode() const { return listing_mode_; }
  bool allows_queries() const { return allows_queries_; }
  // Of all that decides which documents are listed, and how they read.
  const std::string& fingerprint() const { return fingerprint_; }

 private:
  std::vector<Form> forms_;
  std::vector<cdc::FormDesign> designs_;
  std::map<std::string, std::size_t, std::less<>> names_;  // As spelt and folded.
  std::string mode_;
  std::string listing_mode_ = "dql";
  bool allows_queries_ = false;
  std::string fingerprint_;
};

// Of a set, whatever its order.
std::string fingerprint_of(std::vector<std::string> parts);

}  // namespace notestream::rest
