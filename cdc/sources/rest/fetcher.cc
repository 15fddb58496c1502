#include "cdc/sources/rest/fetcher.h"

#include <utility>

namespace notestream::rest {

Fetcher::Fetcher(std::deque<Connection>& connections, const cdc::SourceOptions& options, std::string mode,
                 const Task& task, Deliver deliver)
    : connections_(connections),
      options_(options),
      mode_(std::move(mode)),
      deliver_(std::move(deliver)),
      pass_on_stop_(task.stop_token(), [this] { stop_.request_stop(); }),
      next_(options.scratch) {}

void Fetcher::add(const Meta& listed) {
  constexpr std::size_t kMostDocuments = 200;
  constexpr std::uint64_t kMostBytes = std::uint64_t{4} << 20U;
  next_.entries.push_back({.listed = listed});
  next_bytes_ += listed.size;
  if (next_.entries.size() == kMostDocuments || next_bytes_ >= kMostBytes) submit();
}

Batch Fetcher::take_oldest() {
  std::future<Batch> oldest = std::move(under_way_.front());
  under_way_.pop_front();
  return oldest.get();
}

void Fetcher::submit() {
  std::optional<Batch> done;
  if (under_way_.size() == connections_.size()) done = take_oldest();
  const auto fetch = [this](Batch batch, Connection* connection) {
    batch.fetch_documents(*connection, mode_, workers_task_);
    if (options_.attachments) batch.fetch_attachments(*connection, workers_task_);
    return batch;
  };
  under_way_.push_back(std::async(std::launch::async, fetch, std::exchange(next_, Batch(options_.scratch)),
                                  &connections_[submitted_++ % connections_.size()]));
  next_bytes_ = 0;
  if (done) deliver_(*done);
}

void Fetcher::finish() {
  if (!next_.entries.empty()) submit();
  while (!under_way_.empty()) {
    Batch batch = take_oldest();
    deliver_(batch);
  }
}

}  // namespace notestream::rest
