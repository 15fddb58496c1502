#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/support/domino/domino.h"

namespace notestream::testing {

struct RestRequest {
  std::string method;
  std::string path;  // Decoded, and without /api/v1: "/query", but "/api/setup-v1/design/forms/Order".
  std::multimap<std::string, std::string> query;
  std::string body;
  std::string content_type;
  std::string authorization;

  // Empty when it is absent.
  std::string parameter(const std::string& name) const;
};

struct RestReply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  // The connection is closed after the body, without the last chunk.
  bool broken = false;
  // Where set, appends the next part of a long body, and returns whether more is to come.
  std::function<bool(std::string&)> more;
};

struct RestOptions {
  // The schema has a form for each one of the model's notes, and a field for each of that form's items. Forms
  // and fields are named here in any case.
  std::set<std::string> modes = {"default", "dql"};
  std::map<std::string, std::set<std::string>> modes_of_form;  // In place of `modes`.
  std::set<std::string> hidden_forms;
  std::set<std::string> hidden_fields;
  std::set<std::string> single_valued_fields;
  // A mode that is named here has only these fields.
  std::map<std::string, std::set<std::string>> fields_of_mode;
  bool lists_files = true;  // Each form has the virtual field $FILES.
  bool dql_access = true;
  bool design_is_readable = true;  // A form's design shows its items as they are, whatever the schema hides.
  std::set<std::string> views = {"All"};  // Each shows every document.

  std::string scope = "crm";
  std::vector<std::string> groups;
  std::chrono::seconds token_life = std::chrono::hours(6);  // By the model's clock.
  // The most documents that a query may scan, whatever it asks for.
  std::optional<std::uint64_t> scan_limit;
  // Added to each request. Requests wait side by side.
  std::chrono::milliseconds delay{};

  // How Domino::break_listing_after ends a listing.
  enum class Break : std::uint8_t { kConnectionLost, kNoClosingBracket, kErrorElement };
  Break listing_break = Break::kConnectionLost;

  // What the vendor's references leave open.
  bool etags_are_objects = false;        // {unid: {"exists", "etag"}}, not {unid: etag}.
  bool etags_mention_missing = false;    // A missing document is null or "exists": false, not left out.
  bool bulk_meta_is_flat = false;        // @unid, @lastmodified and the like, not @meta.
  bool formulas_allowed = true;          // /run/formula
  bool modes_filter_formulas = false;    // A formula sees only documents whose form has the mode "default".
  bool has_query_formula = false;        // /queryformula
  bool conflict_item_is_visible = true;  // Whether $Conflict, which every form lists, is ever sent.
  int missing_mode_status = 400;

  // Sees each valid request first, with no mutex held and perhaps on several threads. A reply replaces the
  // server's.
  std::function<std::optional<RestReply>(const RestRequest&)> intercept;
};

// The Domino REST API, over HTTPS. Call its members without holding the Domino's mutex.
//
// With ../shared, each request is checked against the vendor's OpenAPI file. A wrong one is answered with
// 400, and aborts the running test when the front is destroyed.
class RestFront : public Front {
 public:
  explicit RestFront(Domino& domino, RestOptions options = {});
  ~RestFront() override;

  std::vector<std::string> arguments() const override;
  std::vector<std::string> environment() const override;

  // https://host:port/api/v1
  std::string base_url() const;
  std::filesystem::path ca_file() const;

  // Changes the options for the requests to come.
  void configure(const std::function<void(RestOptions&)>& change);
  // Every token that was given out becomes invalid.
  void restart();

  // All of them, or those whose path begins so.
  std::uint64_t requests(const std::string& path = "/") const;
  std::uint64_t logins() const { return requests("/auth") - requests("/auth/"); }
  // The fifth in a row locks the user out for an hour of the model's clock.
  std::uint64_t failed_logins() const;
  // What was wrong with the requests so far. These no longer fail the test.
  std::vector<std::string> take_violations();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace notestream::testing
