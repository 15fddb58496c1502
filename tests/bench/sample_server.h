#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/support/domino/notes_front.h"
#include "tests/support/program.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {

// The C API double with a database of sample documents. Their items are made when a note is opened, since a
// million of them would take gigabytes.
class SampleServer {
 public:
  explicit SampleServer(std::uint64_t documents);

  // Both are stamped with this machine's clock. A save makes the document's next revision, or its first.
  void save(std::uint64_t number);
  void remove(std::uint64_t number);

  // Starts `notestream capture` on this database.
  std::unique_ptr<testing::Process> capture(const std::vector<std::string>& options,
                                            const std::filesystem::path& folder) const;
  // Until a `capture --follow` has logged every document as created. Throws when it fails.
  void await_first_load(const testing::Process& capture) const;

  const testing::SampleDocuments& samples() const { return samples_; }

 private:
  void store(std::uint64_t number);
  void give_items(const Unid& unid);

  testing::SampleDocuments samples_;
  testing::Domino domino_;
  std::unordered_map<Unid, std::uint64_t> numbers_;

  Document* opened_ = nullptr;  // The only one that has items.
  Document spare_;
  testing::NotesFront front_{domino_};
};

// The sum of the peaks of a running process and its children.
std::size_t peak_with_children(pid_t process);

}  // namespace notestream::bench
