#include "tests/bench/generator.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"
#include "tests/bench/harness.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::bench {
namespace {

class Generator {
 public:
  Generator(std::string shape, std::uint64_t seed)
      : shape_(std::move(shape)), samples_(seed, 1), random_(seed) {
    if (shape_ != "narrow" && shape_ != "sparse" && shape_ != "rich")
      throw UsageError("--shape is narrow, sparse or rich");
  }

  const Document& make(std::uint64_t number) {
    samples_.fill(document_, number);
    if (shape_ == "sparse") add_sparse_fields();
    if (shape_ == "rich") add_rich_text();
    if (shape_ == "rich" && number % 2 == 0) add_file();
    return document_;
  }

 private:
  Item& add(const std::string& name, Item::Type type) {
    Item& item = *document_.add_items();
    item.set_name(name);
    item.set_type(type);
    item.set_summary(type != Item::RICH_TEXT);
    return item;
  }

  void add_sparse_fields() {
    constexpr std::uint64_t kFields = 1500 - testing::SampleDocuments::kItems;
    std::set<std::uint64_t> fields;
    while (fields.size() < 60) fields.insert(random_() % (1 + (random_() % kFields)));
    for (const std::uint64_t field : fields) {
      const std::string name = fmt::format("Field{}", field);
      if (field % 3 == 0) {
        add(name, Item::NUMBER).add_numbers(static_cast<double>(random_() % 100'000) / 100);
      } else {
        add(name, Item::TEXT).add_texts(fmt::format("Code {}", random_() % 100'000));
      }
    }
  }

  void add_rich_text() {
    std::string text;
    while (text.size() < 8000) {
      samples_.fill(other_, random_() % 1'000'000);
      text += find_item(other_, "Comments")->texts(0) + '\n';
    }
    add("Body", Item::RICH_TEXT).add_texts(std::move(text));
  }

  // Noise, since most attached files are compressed already.
  void add_file() {
    Attachment& file = *document_.add_attachments();
    file.set_name("scan.pdf");
    std::string& content = *file.mutable_content();
    content.resize(10'000 + (random_() % 190'000));
    std::ranges::generate(content, [this] { return static_cast<char>(random_()); });
  }

  std::string shape_;
  testing::SampleDocuments samples_;
  std::mt19937_64 random_;
  Document document_;
  Document other_;
};

void run(const Options& options) {
  // Once, whatever --runs says.
  repeat([] {});
  generate(options.at("out"), options.at("shape"), count_option(options, "documents"),
           count_option(options, "seed"));
}

const Benchmark kGenerate(
    "generate", {{"out", "sample.nsf"}, {"shape", "narrow"}, {"documents", "100000"}, {"seed", "1"}}, run);

}  // namespace

void generate(const std::filesystem::path& path, const std::string& shape, std::uint64_t documents,
              std::uint64_t seed) {
  Generator generator(shape, seed);
  if (std::filesystem::exists(path)) throw UsageError("{} exists already", path.string());
  if (path.extension() == ".dxl") {
    testing::DxlWriter writer(path, {.number_of_documents = documents});
    for (std::uint64_t number = 0; number < documents; ++number) writer.add(generator.make(number));
    writer.finish();
    return;
  }
  testing::NsfWriter writer(path);
  for (std::uint64_t number = 0; number < documents; ++number) {
    const Document& document = generator.make(number);
    writer.add(document, instant_of(document.modified()));
  }
  writer.finish();
}

}  // namespace notestream::bench
