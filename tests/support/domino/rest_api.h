#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tests/support/domino/dql.h"
#include "tests/support/domino/rest_schema.h"

namespace notestream::testing {

RestReply rest_error(int status, std::string_view message, int error_id = 0, std::string_view details = {});

// The operations of the REST API, apart from HTTP. Hold the Domino's mutex for every call, and for a reply's
// `more`.
class RestApi {
 public:
  RestApi(Domino& domino, RestOptions options) : domino_(domino), options_(std::move(options)) {}

  RestReply answer(const RestRequest& request);

  const RestOptions& options() const { return options_; }
  RestOptions& change_options() {
    options_changed_ = true;
    return options_;
  }
  void restart() { tokens_.clear(); }
  std::uint64_t failed_logins() const { return failed_logins_; }

 private:
  using Json = nlohmann::json;
  using Stored = NotesModel::Stored;
  // Appends a listing's element for a note, or nothing to leave the note out.
  using Row = std::function<void(std::string&, const Stored&)>;

  // In rest_api.cc: the server, the login and the scope.
  RestReply route(const RestRequest& request, const Json& body);
  RestReply log_in(const Json& body);
  Json user_info() const;
  Json scope() const;
  Json access() const;
  RestReply form_design(const std::string& name) const;
  RestReply run_agent(const Json& body);

  // In rest_documents.cc.
  RestReply route_documents(const RestRequest& request, const Json& body);
  // Null for a note that is gone or hidden.
  const Stored* find(const std::optional<Unid>& unid) const;
  bool has_mode(const Stored& stored, const std::string& mode) const;
  RestReply read(const Stored& stored, const std::string& mode, const RestRequest& request) const;
  std::vector<Unid> select(const NoteTest& test) const;
  RestReply listing(std::vector<Unid> unids, Row row, std::string_view open = "[", std::string close = "]");
  RestReply query(const RestRequest& request, const Json& body, const NoteTest& test);
  RestReply view(const RestRequest& request, const std::string& name);
  RestReply run_formula(const Json& body);
  RestReply bulk_read(const RestRequest& request, const Json& body) const;
  RestReply bulk_etags(const Json& body) const;
  RestReply attachments(const RestRequest& request, const Stored& stored, const std::string& name) const;
  RestReply profiles(const RestRequest& request) const;

  Domino& domino_;
  RestOptions options_;
  bool options_changed_ = false;
  RestSchema schema_;
  std::map<std::string, Instant> tokens_;  // With their ends.
  std::uint64_t tokens_issued_ = 0;
  std::uint64_t failed_logins_ = 0;
  int failures_in_a_row_ = 0;
  Instant locked_until_;
};

}  // namespace notestream::testing
