#include "cdc/sources/capi/connection.h"

#include <glib.h>

#include <algorithm>

#include "base/handle.h"
#include "cdc/notes/bytes.h"
#include "cdc/notes/lmbcs.h"

namespace notestream::cdc::capi {
namespace {

constexpr unsigned kReader = 2;

std::string unescaped(std::string_view text) {
  const Handle<char, g_free> plain(g_uri_unescape_string(std::string(text).c_str(), nullptr));
  if (!plain) throw UsageError("a % in a notes:// URL starts two hex digits: write %25 for the sign itself");
  return plain.get();
}

// The library's process works in another folder.
std::string absolute_file(const std::filesystem::path& path, std::string_view option) {
  if (path.empty()) return {};
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    throw Error("{} is not a file: correct {}", path.string(), option);
  return std::filesystem::absolute(path);
}

std::string id_text(TimeDate id) { return fmt::format("{:016X}", id.word()); }

// The library does not tell a login's roles and groups, but roles change only with the ACL.
std::string access_of(const DatabaseInfo& info) {
  return fmt::format("{} {:X} {} {}", info.level, info.access_flags, id_text(info.acl_modified),
                     user_name(info));
}

}  // namespace

TimeDate to_timedate(Instant instant) {
  constexpr std::int64_t kJulianDayOf1970 = 2'440'588;
  const auto day = std::chrono::floor<std::chrono::days>(instant);
  return {.clock = static_cast<std::uint32_t>((instant - day).count()),
          .day = static_cast<std::uint32_t>(day.time_since_epoch().count() + kJulianDayOf1970)};
}

std::string_view level_name(unsigned level) {
  constexpr std::array kNames = {"No Access", "Depositor", "Reader", "Author",
                                 "Editor",    "Designer",  "Manager"};
  return level < kNames.size() ? kNames.at(level) : "an unknown level";
}

std::string user_name(const DatabaseInfo& info) {
  std::string name;
  notes::append_lmbcs(name, {info.user.begin(), std::ranges::find(info.user, '\0')});
  return name;
}

Connection::Connection(const SourceOptions& options) : options_(options) {
  const std::string_view rest = std::string_view(options.location).substr(options.location.find("://") + 3);
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  if (rest.substr(0, slash).find('@') != std::string_view::npos) {
    throw UsageError(
        "a notes:// URL takes no login: name the ID with --id-file, and its password with --password");
  }
  if (slash + 1 >= rest.size())
    throw UsageError("name the database: notes://SERVER/PATH.nsf, or notes:///PATH.nsf for a local one");
  server_ = unescaped(rest.substr(0, slash));
  path_ = unescaped(rest.substr(slash + 1));
}

void Connection::start(const std::stop_token& stop) {
  host_.reset();
  if (!refusal_.empty()) throw LoginRefused("{}", refusal_);
  const SourceOptions::NotesApi& notes = options_.notes;
  const std::string folder = notes.program_folder.empty() ? "/opt/hcl/domino/notes/latest/linux"
                                                          : std::filesystem::absolute(notes.program_folder);
  std::string settings;
  for (const std::string& text :
       {folder, absolute_file(notes.ini_file, "--notes-ini"), absolute_file(notes.id_file, "--id-file"),
        options_.password, server_, path_}) {
    settings.append(text.substr(0, text.find('\0'))).push_back('\0');
  }
  auto host = std::make_unique<HostProcess>(folder, options_.password, options_.timeout);
  try {
    host->request(Kind::kStart, {settings}, stop);
    host->receive();
  } catch (const LoginRefused& error) {
    refusal_ = error.what();
    throw;
  }
  host_ = std::move(host);
}

DatabaseInfo Connection::reopen(const std::stop_token& stop) {
  is_open_ = false;
  if (!host_ || !host_->is_ready()) start(stop);
  DatabaseInfo info;
  try {
    host_->request(Kind::kOpen, {}, stop);
    info = notes::load<DatabaseInfo>(host_->receive().bytes, 0);
  } catch (const TransientError& error) {
    const bool may_have_prompted = options_.notes.id_file.empty() && !host_->is_ready();
    throw TransientError("{}: {}{}", options_.location, error.what(),
                         may_have_prompted ? "; if the ID has a password, pass --id-file" : "");
  } catch (const Error& error) {
    throw Error("{}: {}", options_.location, error.what());
  }
  if (info.level < kReader) {
    throw Error(
        "{}: the ID has only the level {}, to which the database looks empty: give it Reader access in the "
        "ACL",
        options_.location, level_name(info.level));
  }
  is_open_ = true;
  return info;
}

const DatabaseInfo& Connection::open(const std::stop_token& stop) { return info_ = reopen(stop); }

void Connection::confirm(const std::stop_token& stop) {
  const DatabaseInfo info = reopen(stop);
  if (info.id == info_.id && info.replica.id == info_.replica.id && access_of(info) == access_of(info_))
    return;
  is_open_ = false;
  throw TransientError("{}: the database or the access to it changed while it was read", options_.location);
}

HostProcess& Connection::request(Kind kind, std::initializer_list<std::string_view> parts,
                                 const std::stop_token& stop) {
  if (info_.level < kReader) open(stop);
  if (!is_open_ || !host_->is_ready()) confirm(stop);
  host_->request(kind, parts, stop);
  return *host_;
}

Database Connection::database() const {
  return {.replica_id = id_text(info_.replica.id),
          .database_id = id_text(info_.id),
          .time = std::max(to_instant(info_.modified[0]), to_instant(info_.modified[1])),
          .purge_cutoff = to_instant(info_.replica.cutoff),
          .purge_interval = std::chrono::days(info_.replica.purge_days),
          .access = access_of(info_)};
}

}  // namespace notestream::cdc::capi
