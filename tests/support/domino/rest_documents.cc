// The operations of RestApi that list and read documents.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "proto/text.h"
#include "tests/support/domino/rest_api.h"
#include "tests/support/domino/rest_json.h"

namespace notestream::testing {
namespace {

using nlohmann::json;

constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::int64_t kDefaultViewRows = 1000;
constexpr std::uint64_t kDefaultScanLimit = 500000;

RestReply not_found(const std::string& unid) {
  return rest_error(404, "No document you can access found for " + unid, 1029, unid);
}

// A negative count stands for all.
void keep_page(std::vector<Unid>& unids, const RestRequest& request, std::int64_t default_count) {
  const auto number = [&](const char* name, std::int64_t absent) -> std::int64_t {
    return request.query.contains(name) ? std::stoll(request.parameter(name)) : absent;
  };
  unids.erase(unids.begin(),
              unids.begin() + std::clamp<std::int64_t>(number("start", 0), 0, std::ssize(unids)));
  const std::int64_t count = number("count", default_count);
  if (count >= 0 && count < std::ssize(unids)) unids.resize(static_cast<std::size_t>(count));
}

// Cuts "/first/rest" into its two parts.
std::pair<std::string, std::string> split(const std::string& path) {
  const std::size_t slash = std::min(path.find('/', 1), path.size());
  return {path.substr(1, slash - 1), path.substr(slash)};
}

}  // namespace

RestReply RestApi::route_documents(const RestRequest& request, const Json& body) {
  const std::string& path = request.path;
  if (path == "/query") {
    if (!options_.dql_access) return rest_error(403, "The schema does not allow DQL");
    const auto text = body.at("query").get<std::string>();
    const NoteTest test = parse_dql(text);
    const std::string action = request.parameter("action");
    if (action == "execute") return query(request, body, test);
    return {.body = fmt::format(R"([{{"{}Result":{}}}])", action, json_text(text))};
  }
  if (path == "/queryformula" && options_.has_query_formula) {
    if (!fold_name(body.at("query").get<std::string>()).ends_with(fold_name("@All")))
      throw Error("Unknown formula");
    const std::optional<Instant> since = parse_typed_instant(body.value("since", ""));
    return query(request, body,
                 [since](const Stored& stored) { return stored.note.modified_in_file >= since; });
  }
  if (path == "/run/formula") return run_formula(body);
  if (path == "/bulk/unid") return bulk_read(request, body);
  if (path == "/bulk/etag") return bulk_etags(body);
  if (path == "/profiledocumentlist" || path == "/profiledocument") return profiles(request);

  const auto [operation, rest] = split(path);
  if (request.method != "GET" || rest.empty()) return rest_error(404, "Not Found");
  if (operation == "lists") return view(request, rest.substr(1));
  const auto [unid, name] = split(rest);
  const Stored* stored = find(Unid::parse(unid));
  if (operation == "document" || operation == "raw") {
    const std::string mode = request.query.contains("mode") ? request.parameter("mode") : "default";
    return stored == nullptr ? not_found(unid) : read(*stored, operation == "raw" ? "raw" : mode, request);
  }
  if (operation == "attachmentnames" || operation == "attachments") {
    return stored == nullptr ? not_found(unid) : attachments(request, *stored, name);
  }
  return rest_error(501, "The double lacks this operation");
}

const NotesModel::Stored* RestApi::find(const std::optional<Unid>& unid) const {
  const auto found = unid ? domino_.database.notes.find(*unid) : domino_.database.notes.end();
  if (found == domino_.database.notes.end()) return nullptr;
  const Stored& stored = found->second;
  return stored.note.state == cdc::Note::State::kLive && domino_.can_read(stored.document) ? &stored
                                                                                           : nullptr;
}

bool RestApi::has_mode(const Stored& stored, const std::string& mode) const {
  const RestForm* form = schema_.form(stored.document);
  return form != nullptr && form->modes.contains(mode);
}

RestReply RestApi::read(const Stored& stored, const std::string& mode, const RestRequest& request) const {
  const RestForm* form = schema_.form(stored.document);
  if (form == nullptr || !form->modes.contains(mode)) {
    return rest_error(
        options_.missing_mode_status,
        fmt::format("No form and mode configuration found for {} and {}", form_of(stored.document), mode), 0,
        stored.note.unid.text());
  }
  // A mode with few fields does not touch the damaged item.
  if (domino_.unreadable.contains(stored.note.unid) && !options_.fields_of_mode.contains(mode)) {
    return rest_error(500, "The document is damaged", 0, stored.note.unid.text());
  }
  const bool raw = request.path.starts_with("/raw/") || request.path == "/profiledocument";
  RestReply reply;
  append_json_document(reply.body, stored,
                       {.form = form->name,
                        .fields = raw ? nullptr : &form->modes.at(mode),
                        .rich_text_as = request.parameter("richTextAs"),
                        .note_id = schema_.note_id(stored.note.unid),
                        .time = domino_.database.clock,
                        .flat_meta = options_.bulk_meta_is_flat && request.path == "/bulk/unid",
                        .shows_conflict = options_.conflict_item_is_visible});
  return reply;
}

std::vector<Unid> RestApi::select(const NoteTest& test) const {
  std::vector<Unid> unids;
  for (const auto& [unid, stored] : domino_.database.notes) {
    if (test(stored) && stored.document.place().kind() != Place::PROFILE && find(unid) != nullptr)
      unids.push_back(unid);
  }
  return unids;
}

RestReply RestApi::listing(std::vector<Unid> unids, Row row, std::string_view open, std::string close) {
  using Break = RestOptions::Break;
  RestReply reply{.body = std::string(open)};
  std::string last_row;
  if (const auto after = domino_.break_listing_after; after && *after <= unids.size()) {
    unids.resize(*after);
    domino_.break_listing_after.reset();
    reply.broken = options_.listing_break == Break::kConnectionLost;
    if (options_.listing_break == Break::kErrorElement) {
      last_row = rest_error(500, "The connection to Domino was lost").body;
    } else {
      close.clear();
    }
  }
  // The database can change between two chunks, as it can on a server.
  reply.more = [this, unids = std::move(unids), row = std::move(row), close = std::move(close), last_row,
                next = std::size_t{0}, separator = "\n"](std::string& out) mutable {
    schema_.update(domino_.database, options_, std::exchange(options_changed_, false));
    for (std::string element; next < unids.size() && out.size() < kChunkBytes; element.clear()) {
      if (const Stored* stored = find(unids[next++])) row(element, *stored);
      if (!element.empty()) out.append(std::exchange(separator, ",\n")).append(element);
    }
    if (next < unids.size()) return true;
    if (!last_row.empty()) out.append(separator).append(last_row);
    out.append("\n").append(close);
    return false;
  };
  return reply;
}

RestReply RestApi::query(const RestRequest& request, const Json& body, const NoteTest& test) {
  std::vector<Unid> unids = select(test);
  const std::uint64_t limit =
      std::min(body.value("maxScanDocs", kDefaultScanLimit), options_.scan_limit.value_or(UINT64_MAX));
  if (unids.size() > limit) {
    return rest_error(
        500, fmt::format("Domino Query execution error: Documents scanned maximum of {} exceeded", limit));
  }
  const std::string mode = body.value("mode", "dql");
  std::set<std::string> forms;
  for (const json& form : body.value("forms", json::array()))
    forms.insert(fold_name(form.get<std::string>()));
  std::erase_if(unids, [&](const Unid& unid) {
    const Stored& stored = domino_.database.notes.at(unid);
    return !has_mode(stored, mode) ||
           (!forms.empty() && !forms.contains(fold_name(form_of(stored.document))));
  });
  keep_page(unids, request, -1);
  return listing(std::move(unids), [this, mode, request](std::string& out, const Stored& stored) {
    if (has_mode(stored, mode)) out = read(stored, mode, request).body;
  });
}

RestReply RestApi::view(const RestRequest& request, const std::string& name) {
  if (!options_.views.contains(name)) return rest_error(404, "The view is not in the schema: " + name);
  std::vector<Unid> unids = select(parse_dql("@all"));
  keep_page(unids, request, kDefaultViewRows);
  return listing(std::move(unids), [this, index = 0](std::string& out, const Stored& stored) mutable {
    out = fmt::format(R"({{"@unid":"{}","@noteid":{},"@index":"{}","@etag":{},"Form":{}}})",
                      stored.note.unid.text(), schema_.note_id(stored.note.unid), ++index,
                      json_text(etag_of(stored.note)), json_text(form_of(stored.document)));
  });
}

RestReply RestApi::run_formula(const Json& body) {
  if (!options_.formulas_allowed) return rest_error(403, "The schema does not allow formulas");
  if (body.at("save") == true) return rest_error(403, "You are not authorized to save documents", 1033);
  const Formula formula = parse_formula(body.at("formula").get<std::string>(), domino_);
  const auto result = [formula](const Stored* stored) {
    return fmt::format(R"({{"unid":"{}","result":{}}})", stored == nullptr ? "" : stored->note.unid.text(),
                       formula(stored));
  };
  const std::string unid = body.value("unid", "");
  const std::string dql = body.value("query", "");
  if (dql.empty()) {
    const Stored* stored = find(Unid::parse(unid));
    if (stored == nullptr && !unid.empty()) return not_found(unid);
    return {.body = fmt::format(R"({{"result":[{}]}})", result(stored))};
  }
  if (!unid.empty()) throw Error("Cannot set both a unid and a query");
  const auto row = [this, result](std::string& out, const Stored& stored) {
    if (!options_.modes_filter_formulas || has_mode(stored, "default")) out = result(&stored);
  };
  return listing(select(parse_dql(dql)), row, R"({"result":[)", "]}");
}

RestReply RestApi::bulk_read(const RestRequest& request, const Json& body) const {
  const std::string mode = body.value("mode", "default");
  RestReply reply{.body = "["};
  const char* separator = "\n";
  // No order is promised.
  const json& unids = body.at("unids");
  for (auto next = unids.rbegin(); next != unids.rend(); ++next) {
    const auto unid = next->get<std::string>();
    const Stored* stored = find(Unid::parse(unid));
    reply.body.append(std::exchange(separator, ",\n"))
        .append((stored == nullptr ? not_found(unid) : read(*stored, mode, request)).body);
  }
  reply.body += "\n]";
  return reply;
}

RestReply RestApi::bulk_etags(const Json& body) const {
  json tags = json::object();
  for (const std::string& unid : body.at("unids").get<std::vector<std::string>>()) {
    const Stored* stored = find(Unid::parse(unid));
    if (stored == nullptr && !options_.etags_mention_missing) continue;
    const json tag = stored == nullptr ? json() : json(etag_of(stored->note));
    tags[unid] = options_.etags_are_objects ? json{{"exists", stored != nullptr}, {"etag", tag}} : tag;
  }
  return {.body = tags.dump()};
}

RestReply RestApi::attachments(const RestRequest& request, const Stored& stored,
                               const std::string& name) const {
  json files = json::array();
  for (const Attachment& file : stored.document.attachments()) {
    if (name == "/" + file.name()) {
      if (file.unavailable() != v1::AVAILABLE) return rest_error(500, "The attachment cannot be read");
      return {.body = file.content(), .content_type = "application/octet-stream"};
    }
    const bool detailed = request.parameter("includeAttachmentMetadata") == "true";
    files.push_back(detailed ? json{{"filename", file.name()}, {"size", file.size()}} : json(file.name()));
  }
  if (!name.empty()) return rest_error(404, "The document has no such attachment");
  return {.body = json{{"Files", files}}.dump()};
}

RestReply RestApi::profiles(const RestRequest& request) const {
  const bool one = request.path == "/profiledocument";
  json list = json::array();
  for (const auto& [unid, stored] : domino_.database.notes) {
    const Document& document = stored.document;
    if (document.place().kind() != Place::PROFILE || find(unid) == nullptr) continue;
    const auto differs = [&](const char* parameter, const std::string& value) {
      return (one || request.query.contains(parameter)) && !same_name(request.parameter(parameter), value);
    };
    if (differs("profileName", document.place().form()) || differs("key", document.profile_key())) continue;
    if (one) return read(stored, "default", request);
    list.push_back({{"profileName", document.place().form()},
                    {"unid", unid.text()},
                    {"key", document.profile_key()},
                    {"form", find_item(document, "Form") == nullptr ? "" : form_of(document)}});
  }
  if (one) return not_found(request.parameter("profileName"));
  return {.body = json{{"profiledocuments", list}}.dump()};
}

}  // namespace notestream::testing
