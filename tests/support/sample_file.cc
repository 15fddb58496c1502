#include "tests/support/sample_file.h"

#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {

void publish_samples(const std::filesystem::path& path, std::uint64_t documents, std::uint64_t resaved) {
  const std::filesystem::path draft = path.string() + ".new";
  const Instant loaded(std::chrono::days(20'000));
  const SampleDocuments samples(1, 1);
  NsfWriter writer(draft);
  Document document;
  for (std::uint64_t number = 0; number < documents; ++number) {
    const std::uint32_t revision = number < resaved ? 1 : 0;
    samples.fill(document, number, revision);
    writer.add(document, loaded + std::chrono::days(revision) + Hundredths(number));
  }
  writer.finish();
  std::filesystem::rename(draft, path);
}

}  // namespace notestream::testing
