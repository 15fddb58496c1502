#include "cdc/sources/capi/listing.h"

#include "cdc/notes/bytes.h"

namespace notestream::cdc::capi {
namespace {

constexpr std::size_t kBlockSize = 4096 * sizeof(Match);

}  // namespace

Listing::Listing(Connection& connection, const Search& search, const std::filesystem::path& scratch,
                 Task& task) {
  HostProcess& host = connection.request(Kind::kSearch, {bytes_of(search)}, task.stop_token());
  Frame frame = host.receive();
  for (; frame.kind == Kind::kMatch; frame = host.receive()) {
    if (const auto match = notes::load<Match>(frame.bytes, 0); match.repeat) {
      repeats_[match.id] = match;
      continue;
    }
    task.report(++size_, 0);
    if (latest_.append(frame.bytes).size() < kBlockSize) continue;
    if (!earlier_) earlier_ = File::temporary(scratch);
    earlier_->append(latest_);
    latest_.clear();
  }
  until_ = to_instant(notes::load<TimeDate>(frame.bytes, 0));
}

void Listing::for_each(const std::function<void(const Match&)>& visit) const {
  const auto visit_block = [&](std::string_view block) {
    for (std::size_t at = 0; at < block.size(); at += sizeof(Match)) {
      const auto match = notes::load<Match>(block, at);
      const auto repeat = repeats_.find(match.id);
      visit(repeat == repeats_.end() ? match : repeat->second);
    }
  };
  if (earlier_) {
    std::string block(kBlockSize, '\0');
    for (std::uint64_t at = 0; earlier_->read_at(at, block) == kBlockSize; at += kBlockSize)
      visit_block(block);
  }
  visit_block(latest_);
}

}  // namespace notestream::cdc::capi
