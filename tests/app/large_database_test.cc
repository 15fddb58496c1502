#include <catch2/catch.hpp>
#include <csignal>
#include <random>

#include "tests/app/workspace.h"
#include "tests/support/memory.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

constexpr std::size_t kAttachmentBytes = 100'000;

void write_archive(const std::filesystem::path& path, int documents) {
  std::mt19937 random(documents);
  std::string noise(kAttachmentBytes + documents, ' ');
  for (char& byte : noise) byte = static_cast<char>(random());
  const SampleDocuments samples;
  NsfWriter file(path);
  for (int number = 0; number < documents; ++number) {
    Document document = samples.make(number);
    Attachment& scan = *document.add_attachments();
    scan.set_name("scan.bin");
    scan.set_content(noise.substr(number, kAttachmentBytes));
    file.add(document, Instant(std::chrono::days(20'000)) + Hundredths(number));
  }
  file.finish();
}

std::uintmax_t bytes_in(const std::filesystem::path& folder) {
  std::uintmax_t total = 0;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    if (const auto size = file.file_size(error); !error) total += size;
  }
  return total;
}

TEST_CASE("S20 a gigabyte loads in the memory of a fifth of it, and resumes after a kill", "[large]") {
  constexpr int kDocuments = 10'000;
  const auto small = Workspace::create();
  write_archive(small->folder / "crm.nsf", kDocuments / 5);
  const Finished yardstick = small->run({"sync", "crm.nsf"});
  REQUIRE(yardstick.changes() == "2000 0 0");

  const auto space = Workspace::create();
  write_archive(space->folder / "crm.nsf", kDocuments);
  const auto first = space->start({"sync", "crm.nsf"});
  const auto log = space->folder / ".notestream" / space->sql->source() / "log";
  REQUIRE(eventually([&] { return bytes_in(log) > kDocuments * kAttachmentBytes * 6 / 10; },
                     std::chrono::minutes(5)));
  first->signal(SIGKILL);
  const Finished killed = first->wait();
  REQUIRE(killed.status == 128 + SIGKILL);
  const Finished applied = space->run({"apply"});
  const int loaded = std::stoi(space->sql->cell("SELECT count(*) FROM _attachments").value_or(""));
  REQUIRE(loaded > kDocuments / 4);

  const Finished resumed = space->run({"sync", "crm.nsf"});
  REQUIRE(resumed.status == 0);
  const int sent = std::stoi(resumed.field("created")) + std::stoi(resumed.field("updated"));
  CHECK(loaded + sent < kDocuments + (kDocuments / 20));
  CHECK(space->sql->cell("SELECT count(*) FROM _documents WHERE _deleted_at IS NULL") == "10000");
  CHECK(space->sql->cell("SELECT sum(length(content)) FROM _attachments") == "1000000000");
  if (kMemoryIsComparable) {
    const std::size_t peak = std::max({killed.peak_bytes, applied.peak_bytes, resumed.peak_bytes});
    CHECK(peak < 256'000'000);
    CHECK(peak < yardstick.peak_bytes * 3 / 2);
  }

  const Finished without = small->run({"sync", "crm.nsf", "--no-attachments"});
  CHECK(small->sql->cell("SELECT count(*) FROM _attachments WHERE content IS NOT NULL") == "0");
  CHECK(without.field("counts/attachments_left_out") == "2000");
}

}  // namespace
}  // namespace notestream::testing
