#include "cdc/sources/rest/document_reader.h"

#include <glib.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/log.h"
#include "cdc/notes/item_codes.h"
#include "cdc/notes/mime.h"
#include "cdc/notes/timedate.h"
#include "cdc/sources/rest/times.h"
#include "proto/text.h"

namespace notestream::rest {
namespace {

// Three words of 8 hex digits: the sequence number, then the low and the high word of the sequence time.
bool read_revision(std::string_view text, cdc::Note& note) {
  constexpr std::size_t kDigits = 8;
  std::array<std::uint32_t, 3> words{};
  if (text.size() != words.size() * kDigits) return false;
  for (std::uint32_t& word : words) {
    const char* end = text.begin() + kDigits;
    if (std::from_chars(text.begin(), end, word, 16).ptr != end) return false;
    text.remove_prefix(kDigits);
  }
  note.sequence = words[0];
  if (const auto time = notes::timedate_instant((std::uint64_t{words[2]} << 32U) | words[1]))
    note.sequence_time = time;
  return true;
}

// A time, or a range as start/end.
bool add_time_text(Item& item, std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<Time> start = parse_time(text.substr(0, slash));
  if (!start) return false;
  if (slash == std::string_view::npos) {
    add_time(item, *start);
    return true;
  }
  const std::optional<Time> end = parse_time(text.substr(slash + 1));
  if (!end) return false;
  v1::TimeRange& range = *item.add_time_ranges();
  start->append_to(*range.mutable_start());
  end->append_to(*range.mutable_end());
  return true;
}

bool fill_times(Item& item, const std::vector<Json>& values, bool is_list) {
  const bool all = std::ranges::all_of(values, [&](Json value) {
    // In a list, an empty text is Notes' zero date.
    if (values.size() == 1 || !value.is_text() || !value.text().empty())
      return add_time_text(item, value.text());
    add_time(item, {});
    return true;
  });
  if (all) {
    item.set_type(is_list || !item.time_ranges().empty() ? Item::TIME_LIST : Item::TIME);
    return true;
  }
  item.clear_times();
  item.clear_utc_offsets();
  item.clear_time_ranges();
  return false;
}

bool fill_numbers(Item& item, const std::vector<Json>& values, bool is_list) {
  if (!std::ranges::all_of(values, [](Json value) { return value.number().has_value(); })) return false;
  item.set_type(is_list ? Item::NUMBER_LIST : Item::NUMBER);
  for (const Json value : values) item.add_numbers(value.number().value_or(0));
  return true;
}

void add_text(Item& item, Json value) {
  std::string& text = *item.add_texts();
  if (const auto number = value.number()) {
    append_number(text, *number);
  } else if (!value.is_text()) {
    text = value.spelling();
  } else {
    std::string_view rest = value.text();
    for (std::size_t at = 0; (at = rest.find("\r\n")) != std::string_view::npos; rest.remove_prefix(at + 1))
      text += rest.substr(0, at);
    text += rest;
    std::ranges::replace(text, '\0', '\n');
  }
}

// Takes the header that tells when the server converted the item out of a MIME entity, since it would make
// each reading differ. False when `content` does not start with headers.
bool clean_headers(std::string& content) {
  bool is_entity = false;
  bool dropping = false;
  std::size_t at = 0;
  std::string kept;
  while (at < content.size() && content[at] != '\r' && content[at] != '\n') {
    const std::size_t end = std::min(content.find('\n', at), content.size() - 1) + 1;
    const std::string_view line = std::string_view(content).substr(at, end - at);
    if (line[0] != ' ' && line[0] != '\t') {
      const std::size_t colon = line.find_first_of(": <");
      if (colon == std::string_view::npos || line[colon] != ':') return false;
      const std::string name = fold_name(line.substr(0, colon));
      dropping = name == "x-mimetrack";
      is_entity = is_entity || name.starts_with("content-") || name == "mime-version";
    }
    if (!dropping) kept += line;
    at = end;
  }
  if (is_entity) content.replace(0, at, kept);
  return is_entity;
}

bool names_readers(const Item& item) {
  return item.readers() && std::ranges::any_of(item.texts(), [](const auto& name) { return !name.empty(); });
}

}  // namespace

std::optional<Meta> meta_of(Json document) {
  const Json block = document["@meta"];
  // The vendor's references also show these as members of the document, each with an @.
  const auto get = [&](std::string_view key) { return block ? block[key.substr(1)] : document[key]; };
  const std::optional<Unid> unid = Unid::parse(get("@unid").text());
  if (!unid) return std::nullopt;
  Meta meta{.note = {.unid = *unid,
                     .sequence_time = parse_instant(get("@lastmodified").text()),
                     .modified_in_file = parse_instant(get("@lastmodifiedinfile").text())},
            .created = parse_instant(get("@created").text()),
            .parent = Unid::parse(get("@parentunid").text()),
            .size = static_cast<std::uint64_t>(std::clamp(get("@size").number().value_or(0), 0.0, 1e12))};
  meta.note.revision_is_reliable = read_revision(get("@revision").text(), meta.note);
  return meta;
}

std::string_view form_of(Json document) {
  Json form = document["Form"];
  if (!form) {
    document.each_member([&](std::string_view key, Json value) {
      if (same_name(key, "Form")) form = value;
    });
  }
  return form.is_array() ? form.first().text() : form.text();
}

void DocumentReader::read(Json json, const Meta& meta, const Schema& schema, Document& document) {
  notes::release_attachments(document);
  builder_.begin(document);
  meta.note.unid.assign_text(*document.mutable_unid());
  document.set_sequence(meta.note.sequence);
  if (meta.created) set_timestamp(*document.mutable_created(), *meta.created);
  if (meta.note.sequence_time) set_timestamp(*document.mutable_modified(), *meta.note.sequence_time);
  const std::string_view form_name = form_of(json);
  // A profile without a form is read through the one of this name.
  const Form* form = schema.find(form_name.empty() ? "Profile" : form_name);
  json.each_member([&](std::string_view key, Json value) {
    if (key.starts_with('@') || key == kFilesField || (meta.parent && same_name(key, "$REF"))) return;
    add_member(key, value, form);
  });
  if (meta.parent)
    meta.parent->assign_text(*builder_.add("$REF", Item::REFERENCE, notes::item_flag::kSummary).add_texts());
  // The mode may leave a Readers item out, so a document that shows none is not known to be open to all.
  document.set_readers_unknown(std::ranges::none_of(document.items(), names_readers));
  note_warnings(json["@warnings"], meta.note.unid);
}

void DocumentReader::add_member(std::string_view key, Json value, const Form* form) {
  if (value["content"].is_text()) {
    const Field* field = form != nullptr ? form->find(key) : nullptr;
    if (field == nullptr || field->is_rich_text || value["encoding"]) {
      add_rich_text(field != nullptr ? field->item_name : key, value);
      return;
    }
  }
  if (value["0"].is_object() && (form == nullptr || form->find(key) == nullptr)) {
    add_group(value, form);
    return;
  }
  values_.clear();
  value.each([this](Json element) { values_.push_back(element); });
  if (!value.is_array()) values_.push_back(value);
  add_values(key, form, value.is_array());
}

void DocumentReader::add_values(std::string_view key, const Form* form, bool is_list) {
  const Field* field = form != nullptr ? form->find(key) : nullptr;
  // A list of one date comes as a bare text.
  is_list = is_list || (field != nullptr ? field->is_list : key == "$Revisions");
  const bool is_time = field != nullptr ? field->is_time : key == "$Revisions";
  Item& item = builder_.add(field != nullptr ? field->item_name : key, is_list ? Item::TEXT_LIST : Item::TEXT,
                            field != nullptr ? field->flags : notes::item_flag::kSummary);
  if (values_.empty() || fill_numbers(item, values_, is_list)) return;
  if (is_time && fill_times(item, values_, is_list)) return;
  for (const Json value : values_) add_text(item, value);
}

void DocumentReader::add_rich_text(std::string_view name, Json value) {
  std::string content(value["content"].text());
  if (same_name(value["encoding"].text(), "BASE64") && content.size() > 1) {
    gsize size = 0;
    g_base64_decode_inplace(content.data(), &size);
    content.resize(size);
  }
  builder_.add(name, Item::RICH_TEXT, 0);
  if (content.empty()) return;
  if (!clean_headers(content)) {
    content = value["type"].text().starts_with("text/html")
                  ? notes::pack_html(content, {})
                  : "Content-Type: text/plain; charset=UTF-8\r\n\r\n" + content;
  }
  builder_.rich_text().add_mime(name, content);
}

// A field group shows lists of the same length as rows. This makes them lists again.
void DocumentReader::add_group(Json group, const Form* form) {
  std::vector<std::string_view> keys;
  group.each_member([&](std::string_view /*index*/, Json row) {
    row.each_member([&](std::string_view key, Json /*value*/) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    });
  });
  for (const std::string_view key : keys) {
    values_.clear();
    group.each_member([&](std::string_view /*index*/, Json row) { values_.push_back(row[key]); });
    while (!values_.empty() && !values_.back()) values_.pop_back();
    add_values(key, form, true);
  }
}

void DocumentReader::note_warnings(Json warnings, const Unid& unid) {
  constexpr std::size_t kMostLogged = 20;
  warnings.each([&](Json warning) {
    if (warning.text().starts_with("No values found")) return;
    tally_.add("server_warnings");
    if (warned_.size() < kMostLogged && warned_.emplace(warning.text()).second)
      log::warn("the server warns of document {}: {}", unid.text(), quote(warning.text().substr(0, 300)));
  });
}

void DocumentReader::attach(const std::vector<Download>& files, Spool& spool, bool wanted) {
  using Wanted = notes::Attachments::Wanted;
  constexpr std::uint64_t kWindow = std::uint64_t{1} << 20U;
  std::uint32_t index = 0;
  for (const Download& file : files) builder_.attachments().add({.name = file.name, .object_id = index++});
  builder_.read_attachments(
      wanted ? Wanted::kAll : Wanted::kMimeParts, [&](const notes::StoredFile& file, const auto& expand) {
        const std::optional<Spool::Extent>& content = files[file.object_id].content;
        if (!content) return v1::EXTERNAL;
        Spool::Extent rest = *content;
        expand(rest.size, [&] {
          const Spool::Extent window{.offset = rest.offset, .size = std::min(rest.size, kWindow)};
          rest = {.offset = rest.offset + window.size, .size = rest.size - window.size};
          return spool.read(window);
        });
        return v1::AVAILABLE;
      });
}

Tally DocumentReader::take_tally() {
  tally_.add(builder_.take_tally());
  return std::exchange(tally_, {});
}

}  // namespace notestream::rest
