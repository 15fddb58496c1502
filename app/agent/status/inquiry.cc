#include "app/agent/status/inquiry.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "sinks/examine.h"

namespace notestream::app {
namespace {

using enum Answer::Outcome;

// A server is asked over a few connections, and a silent one holds up only its own questions.
constexpr std::size_t kThreadsForServer = 4;
constexpr std::size_t kMostThreads = 64;

Answer ask(const Question& question) {
  try {
    if (question.of == Question::Of::kTarget) {
      sinks::Standing standing = sinks::inspect_target(question.settings.sink);
      return {
          .outcome = kGiven, .bookmark = std::move(standing.bookmark), .dead_letters = standing.dead_letters};
    }
    stream::LogOptions options = question.settings.log;
    options.timeout = std::min<std::chrono::milliseconds>(options.timeout, kInquiryPatience / 2);
    const Task task;
    return {.outcome = kGiven,
            .bookmark = stream::open_log(options)->locate({stream::Position::End{}}, task)};
  } catch (const std::exception& error) {
    return {.outcome = kFailed, .error = error.what()};
  }
}

// Empty for a local file.
std::string server_of(const Question& question) {
  if (question.of == Question::Of::kLog) return question.settings.log.brokers;
  const std::string url = sinks::describe_target(question.settings.sink.url);
  const std::size_t scheme = url.find("://");
  return scheme == std::string::npos ? "" : url.substr(0, url.find('/', scheme + 3));
}

// Shared with the threads, which can outlive the call.
struct Desk {
  std::vector<Question> questions;
  std::mutex mutex;
  std::condition_variable_any answered;
  std::vector<Answer> answers;
  std::map<std::string, std::vector<std::size_t>> queues;  // Of indexes, by server.
  std::size_t open = 0;

  void serve(const std::string& server) {
    std::unique_lock lock(mutex);
    for (std::vector<std::size_t>& queue = queues.at(server); !queue.empty();) {
      const std::size_t index = queue.back();
      queue.pop_back();
      answers[index].outcome = kSilent;
      lock.unlock();
      Answer answer = ask(questions[index]);
      lock.lock();
      answers[index] = std::move(answer);
      --open;
      answered.notify_all();
    }
  }
};

}  // namespace

std::vector<Answer> inquire(std::vector<Question> questions, const std::stop_token& stop) {
  const auto desk = std::make_shared<Desk>();
  desk->questions = std::move(questions);
  desk->open = desk->questions.size();
  desk->answers.resize(desk->open);
  for (std::size_t index = desk->open; index-- > 0;)
    desk->queues[server_of(desk->questions[index])].push_back(index);

  std::vector<std::thread> threads;
  std::unique_lock lock(desk->mutex);
  for (std::size_t round = 0; round < kThreadsForServer; ++round) {
    for (const auto& [server, queue] : desk->queues) {
      if (round >= queue.size() || (round > 0 && threads.size() >= kMostThreads)) continue;
      threads.emplace_back([desk, name = server] { desk->serve(name); });
    }
  }
  const bool complete =
      desk->answered.wait_for(lock, stop, kInquiryPatience, [&] { return desk->open == 0; });
  for (auto& [server, queue] : desk->queues) queue.clear();
  std::vector<Answer> answers = desk->answers;
  lock.unlock();
  for (std::thread& thread : threads) complete ? thread.join() : thread.detach();
  return answers;
}

}  // namespace notestream::app
