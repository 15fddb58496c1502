#include "tests/bench/sample_server.h"

#include <fmt/core.h>

#include <fstream>
#include <thread>

#include "base/error.h"

namespace notestream::bench {

SampleServer::SampleServer(std::uint64_t documents) {
  domino_.database.index.emplace();
  numbers_.reserve(documents);
  for (std::uint64_t number = 0; number < documents; ++number) store(number);
  domino_.database.tick = {};
  front_.before_open([this](const Unid& unid) { give_items(unid); });
}

void SampleServer::store(std::uint64_t number) {
  const Unid unid = samples_.unid(number);
  numbers_[unid] = number;
  Document header;
  unid.assign_text(*header.mutable_unid());
  domino_.database.save(std::move(header));
}

void SampleServer::give_items(const Unid& unid) {
  testing::NotesModel::Stored& stored = domino_.database.notes.at(unid);
  // One set of items goes from note to note, and keeps its memory.
  if (opened_ != nullptr) opened_->mutable_items()->Swap(spare_.mutable_items());
  samples_.fill(spare_, numbers_.at(unid), stored.note.sequence - 1);
  opened_ = &stored.document;
  opened_->mutable_items()->Swap(spare_.mutable_items());
}

void SampleServer::save(std::uint64_t number) {
  const std::scoped_lock lock(domino_.mutex);
  domino_.database.clock = now();
  store(number);
}

void SampleServer::remove(std::uint64_t number) {
  const std::scoped_lock lock(domino_.mutex);
  domino_.database.clock = now();
  domino_.database.remove(samples_.unid(number));
}

std::unique_ptr<testing::Process> SampleServer::capture(const std::vector<std::string>& options,
                                                        const std::filesystem::path& folder) const {
  std::vector<std::string> arguments = front_.arguments();
  arguments.insert(arguments.begin(), "capture");
  arguments.insert(arguments.end(), options.begin(), options.end());
  return std::make_unique<testing::Process>(testing::program(arguments), folder, front_.environment());
}

void SampleServer::await_first_load(const testing::Process& capture) const {
  const std::string done = fmt::format(" {} created", numbers_.size());
  const auto is_done = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    peak_with_children(capture.id());  // Throws when it has ended.
    return capture.err().find(done) != std::string::npos;
  };
  if (!testing::eventually(is_done, std::chrono::seconds(60 + (numbers_.size() / 1000))))
    throw Error("the first load is stuck");
}

std::size_t peak_with_children(pid_t process) {
  const std::filesystem::path folder = fmt::format("/proc/{}", process);
  std::ifstream status(folder / "status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  std::size_t kibibytes = 0;
  if (!(status >> kibibytes)) throw Error("process {} has ended", process);
  std::size_t bytes = kibibytes * 1024;
  for (const auto& thread : std::filesystem::directory_iterator(folder / "task")) {
    std::ifstream children(thread.path() / "children");
    for (pid_t child = 0; children >> child;) bytes += peak_with_children(child);
  }
  return bytes;
}

}  // namespace notestream::bench
