#pragma once

#include <deque>
#include <functional>
#include <future>
#include <stop_token>

#include "cdc/sources/rest/batch.h"

namespace notestream::rest {

// Fetches documents in batches, several at once, and hands the batches over in order on the caller's thread.
class Fetcher {
 public:
  using Deliver = std::function<void(Batch&)>;

  // A batch under way has one of `connections` to itself.
  Fetcher(std::deque<Connection>& connections, const cdc::SourceOptions& options, std::string mode,
          const Task& task, Deliver deliver);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() { stop_.request_stop(); }

  void add(const Meta& listed);
  // Delivers all that was added.
  void finish();

 private:
  void submit();
  Batch take_oldest();

  std::deque<Connection>& connections_;
  const cdc::SourceOptions& options_;
  std::string mode_;
  Deliver deliver_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_on_stop_;
  Task workers_task_{stop_.get_token()};
  Batch next_;
  std::uint64_t next_bytes_ = 0;
  std::size_t submitted_ = 0;
  // Last, since its end waits for the threads that use the rest.
  std::deque<std::future<Batch>> under_way_;
};

}  // namespace notestream::rest
