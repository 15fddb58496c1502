#include "app/reports/mail_headers.h"

#include <algorithm>
#include <optional>

#include "app/reports/file_names.h"
#include "base/handle.h"
#include "proto/time.h"

namespace notestream::app {
namespace {

// Reserved, so that a reply reaches nobody by accident.
constexpr const char* kNoDomain = "@notes.invalid";
// The message's table has every value whole.
constexpr glong kMaxCharacters = 250;
constexpr std::size_t kMaxLocalPart = 60;

// A reader would decode what looks like an encoded word, and that can hold a line break.
std::string header_text(std::string_view text) {
  std::string line = one_line(text);
  if (g_utf8_strlen(line.c_str(), -1) > kMaxCharacters) {
    line.resize(
        static_cast<std::size_t>(g_utf8_offset_to_pointer(line.c_str(), kMaxCharacters) - line.c_str()));
  }
  for (std::size_t at = line.find("=?"); at != std::string::npos; at = line.find("=?", at))
    line.insert(at + 1, " ");
  return line;
}

std::string first_text(const Document& document, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const Item* const item = find_item(document, name);
    if (item == nullptr || item->texts().empty()) continue;
    if (std::string text = header_text(item->texts(0)); !text.empty()) return text;
  }
  return {};
}

bool is_plain_address(std::string_view address) {
  const auto plain = [](char c) {
    return g_ascii_isalnum(c) || std::string_view("@.-_+='$%#&").find(c) != std::string_view::npos;
  };
  return std::ranges::all_of(address, plain) && std::ranges::count(address, '@') == 1 &&
         std::ssize(address) < kMaxCharacters && !address.starts_with('@') && !address.ends_with('@');
}

// False, with nothing added, unless the text is a list of internet addresses.
bool add_internet_addresses(GMimeMessage* message, GMimeAddressType type, const std::string& text) {
  const Handle<InternetAddressList, g_object_unref> list(internet_address_list_parse(nullptr, text.c_str()));
  std::vector<std::pair<std::string, std::string>> found;
  for (int i = 0; list && i < internet_address_list_length(list.get()); ++i) {
    InternetAddress* const entry = internet_address_list_get_address(list.get(), i);
    if (!INTERNET_ADDRESS_IS_MAILBOX(entry)) return false;
    const char* const address = internet_address_mailbox_get_idn_addr(INTERNET_ADDRESS_MAILBOX(entry));
    if (!is_plain_address(address)) return false;
    const char* const name = internet_address_get_name(entry);
    found.emplace_back(header_text(name == nullptr ? "" : name), address);
  }
  for (const auto& [name, address] : found)
    g_mime_message_add_mailbox(message, type, name.c_str(), address.c_str());
  return !found.empty();
}

// CN=Sales/OU=EU/O=Acme as Sales/EU/Acme.
std::string abbreviated(std::string name) {
  name.insert(0, "/");
  for (const std::string_view label : {"/CN=", "/OU=", "/O=", "/C="}) {
    for (std::size_t at = name.find(label); at != std::string::npos; at = name.find(label, at + 1))
      name.replace(at, label.size(), "/");
  }
  return name.substr(1);
}

void add_addresses(GMimeMessage* message, GMimeAddressType type, std::string_view value) {
  const std::string text = one_line(value);
  if (text.empty() || add_internet_addresses(message, type, text)) return;
  const std::string name = header_text(abbreviated(header_text(text)));
  std::string local;
  for (const char c : name.substr(0, kMaxLocalPart)) {
    if (g_ascii_isalnum(c)) {
      local += g_ascii_tolower(c);
    } else if (!local.empty() && !local.ends_with('.')) {
      local += '.';
    }
  }
  if (local.ends_with('.')) local.pop_back();
  g_mime_message_add_mailbox(message, type, name.c_str(),
                             ((local.empty() ? "unknown" : local) + kNoDomain).c_str());
}

std::optional<Instant> date_of(const Document& document) {
  for (const char* name : {"PostedDate", "DeliveredDate"}) {
    const Item* const item = find_item(document, name);
    if (item == nullptr || item->times().empty()) continue;
    const std::optional<Time> time = Time::parse(item->times(0));
    if (time && time->date && fits_timestamp(time->instant())) return time->instant();
  }
  if (document.has_created()) return instant_of(document.created());
  return document.has_modified() ? std::optional(instant_of(document.modified())) : std::nullopt;
}

std::string message_id(const Document& document) {
  std::string id = first_text(document, {"$MessageID"});
  if (id.starts_with('<') && id.ends_with('>')) id = id.substr(1, id.size() - 2);
  return is_plain_address(id) ? id : document.unid() + kNoDomain;
}

}  // namespace

std::string subject_of(const Document& document) {
  std::string subject = first_text(document, {"Subject", "Title"});
  if (subject.empty()) subject = header_text(document.place().form());
  return subject.empty() ? "Document" : subject;
}

void set_mail_headers(GMimeMessage* message, const Document& document) {
  const std::string from = first_text(document, {"INetFrom", "From", "Principal", "$UpdatedBy"});
  add_addresses(message, GMIME_ADDRESS_TYPE_FROM, from.empty() ? "Unknown" : from);
  for (const auto& [name, type] :
       {std::pair("SendTo", GMIME_ADDRESS_TYPE_TO), std::pair("CopyTo", GMIME_ADDRESS_TYPE_CC),
        std::pair("BlindCopyTo", GMIME_ADDRESS_TYPE_BCC),
        std::pair("ReplyTo", GMIME_ADDRESS_TYPE_REPLY_TO)}) {
    const Item* const item = find_item(document, name);
    if (item == nullptr) continue;
    for (const std::string& value : item->texts()) add_addresses(message, type, value);
  }
  g_mime_message_set_subject(message, subject_of(document).c_str(), "utf-8");
  if (const std::optional<Instant> instant = date_of(document)) {
    const Handle<GDateTime, g_date_time_unref> date(g_date_time_new_from_unix_utc(
        std::chrono::floor<std::chrono::seconds>(*instant).time_since_epoch().count()));
    if (date) g_mime_message_set_date(message, date.get());
  }
  g_mime_message_set_message_id(message, message_id(document).c_str());
  if (const std::string parent = document.parent_unid() + kNoDomain; is_plain_address(parent)) {
    g_mime_object_set_header(GMIME_OBJECT(message), "In-Reply-To", ('<' + parent + '>').c_str(), nullptr);
  }
}

}  // namespace notestream::app
