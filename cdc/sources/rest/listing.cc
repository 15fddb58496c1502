#include "cdc/sources/rest/listing.h"

#include <algorithm>
#include <array>
#include <bit>

namespace notestream::rest {
namespace {

using Record = std::array<char, sizeof(Meta)>;

Call query_call(const std::string& query, const std::string& mode) {
  // The server's own limits are below the size of a large database.
  return {.path = "/query",
          .parameters = "&action=execute&richTextAs=plain",
          .body = fmt::format(
              R"({{"query":{},"mode":{},"maxScanDocs":{},"maxScanEntries":{},"timeoutSecs":86400}})",
              quote(query), quote(mode), INT32_MAX, INT32_MAX)};
}

}  // namespace

Listing::Listing(Connection& connection, const Schema& schema, const std::string& query,
                 const std::filesystem::path& scratch, const Task& task)
    : spool_(scratch) {
  const auto take = [&](Json element, std::string_view /*text*/) {
    const std::optional<Meta> meta = meta_of(element);
    if (!meta) {
      constexpr std::size_t kMostFailures = 1000;
      const std::optional<Unid> unid = subject_of(element);
      if (unid && error_id(element) != Refusal::kNoSuchDocument && failures_.size() < kMostFailures) {
        failures_[*unid] = "the server says: " + connection.words_of(element);
        return;
      }
      throw TransientError("the listing of {} broke off: {}", connection.where(),
                           is_error(element) ? connection.words_of(element) : "an entry is no document");
    }
    const Form* form = schema.find(form_of(element));
    if (form != nullptr && !form->has_mode) return;
    const auto record = std::bit_cast<Record>(*meta);
    spool_.append({record.data(), record.size()});
  };
  with_retries(task, [&] {
    spool_ = Spool(scratch);
    failures_.clear();
    connection.array(query_call(query, schema.listing_mode()), task, take);
  });
}

void Listing::for_each(const std::function<void(const Meta&)>& take) {
  constexpr std::uint64_t kWindow = 1024 * sizeof(Meta);
  for (std::uint64_t offset = 0; offset < spool_.size(); offset += kWindow) {
    std::string_view bytes =
        spool_.read({.offset = offset, .size = std::min(kWindow, spool_.size() - offset)});
    for (Record record{}; !bytes.empty(); bytes.remove_prefix(record.size())) {
      bytes.copy(record.data(), record.size());
      take(std::bit_cast<Meta>(record));
    }
  }
}

std::string query_for(const cdc::ScanRequest& request) {
  if (!request.since || !fits_timestamp(*request.since)) return "@all";
  // Without its hundredths, a time would stand for its whole second.
  const std::string query = fmt::format("@ModifiedInThisFile >= @dt('{}')", Time::of(*request.since).text());
  return request.also ? query + " or " + query_for(*request.also) : query;
}

std::string query_for(const Unid& unid) { return fmt::format("@DocumentUniqueID = '{}'", unid.text()); }

}  // namespace notestream::rest
