// Attachments and encrypted items, from constructed files of both kinds.

#include "cdc/notes/attachments.h"

#include <catch2/catch.hpp>
#include <random>

#include "cdc/notes/bytes.h"
#include "cdc/notes/item_codes.h"
#include "tests/cdc/dxl/scanning.h"
#include "tests/cdc/nsf/listing.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/corpus_attachments.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/notes_encoding.h"
#include "tests/support/nsf_writer.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using namespace std::string_literals;
using notes::Compression;
using Names = std::vector<std::string>;

constexpr Instant kSaved(std::chrono::seconds(1'700'000'000));
constexpr std::array kCompressions{Compression::kNone, Compression::kHuffman, Compression::kLz1};

Document memo(int number = 0) {
  Document document;
  document.set_unid(SampleDocuments().unid(number).text());
  return document;
}

Item& add_item(Document& document, const char* name, Item::Type type, std::uint16_t raw_type = 0,
               const std::string& value = "text") {
  Item& item = *document.add_items();
  item.set_name(name);
  item.set_type(type);
  item.set_raw_type(raw_type);
  *(type == Item::OPAQUE ? item.mutable_raw() : item.add_texts()) = value;
  return item;
}

// Noise, runs and repeats at every distance.
std::string some_bytes(std::size_t size, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::string bytes;
  while (bytes.size() < size) {
    const std::size_t distance = 1 + (random() % 7000);
    const bool repeat = distance <= bytes.size() && bytes.size() / 16'384 % 3 != 1;
    for (std::size_t count = random() % (2U << (random() % 11)); count > 0; --count) {
      bytes += repeat ? bytes[bytes.size() - distance] : static_cast<char>(random());
    }
  }
  return bytes.substr(0, size);
}

void write(const std::filesystem::path& path, const std::vector<Document>& documents, Compression compression,
           bool left_open = false) {
  if (path.extension() == ".nsf") {
    NsfWriter writer(path, {.left_open = left_open, .bucket_size = 1024, .compression = compression});
    for (const Document& document : documents) writer.add(document, kSaved);
    writer.finish();
  } else {
    DxlWriter writer(path, {.compression = compression});
    for (const Document& document : documents) writer.add(document);
    writer.finish();
  }
}

struct Scanned : NsfListing {
  Scanned(const std::filesystem::path& path, bool attachments) {
    const TempFolder scratch;
    const auto source =
        cdc::make_source({.location = path, .scratch = scratch.path(), .attachments = attachments});
    Task task;
    source->open();
    result = source->scan({}, *this, task);
  }
  const Document& first() const { return documents.at(memo().unid()); }
};

Scanned round_trip(const char* file, const std::vector<Document>& documents,
                   Compression compression = Compression::kNone, bool attachments = true) {
  const TempFolder folder;
  write(folder / file, documents, compression);
  return {folder / file, attachments};
}

template <typename Parts>
Names names_of(const Parts& parts) {
  Names names;
  for (const auto& part : parts) names.push_back(part.name());
  return names;
}

std::string expanded(Compression compression, std::string_view stored, std::size_t limit) {
  std::string out;
  notes::expand(compression, [&] { return std::exchange(stored, {}); }, limit, out);
  return out;
}

TEST_CASE("every real attachment has its expected size and SHA-256", "[attachments]") {
  const auto files = corpus_attachments();
  if (files.empty()) return;
  CHECK(files.size() >= 20);
  for (const auto& [path, expected] : files) {
    CAPTURE(path);
    const Scanned scanned(path, true);
    std::multiset<std::string> found;
    for (const auto& [unid, document] : scanned.documents) {
      CHECK(find_item(document, "$FILE") == nullptr);
      for (const Attachment& file : document.attachments()) {
        CHECK(sha256_hex(file.content()) == file.sha256());
        found.insert(fmt::format("{} {} {}", file.name(), file.size(), file.sha256()));
      }
    }
    CHECK(found == expected);
  }
}

TEST_CASE("attachments come back as they were stored", "[attachments]") {
  const char* file = GENERATE("a.nsf", "a.dxl");
  const Compression compression = GENERATE(from_range(kCompressions));
  std::vector documents{memo(0), memo(1), memo(2)};
  for (const std::size_t size : {0, 1, 16'384, 700'001, 57}) {
    attach(documents[0], fmt::format("Prüfung {}.pdf", size), some_bytes(size));
  }
  set_timestamp(*documents[0].mutable_attachments(1)->mutable_created(), kSaved);
  set_timestamp(*documents[0].mutable_attachments(2)->mutable_modified(), kSaved);
  attach(documents[2], "zeros", std::string(300'000, '\0'));
  for (unsigned i = 0; i < 520; ++i) attach(documents[2], std::to_string(i), some_bytes(i, i));

  const Scanned scanned = round_trip(file, documents, compression);
  for (const Document& document : documents) {
    const Document& read = scanned.documents.at(document.unid());
    CHECK(read.items().empty());
    CHECK(std::ranges::equal(read.attachments(), document.attachments(), {}, &Attachment::SerializeAsString,
                             &Attachment::SerializeAsString));
  }
  CHECK(scanned.result.tally.counts().empty());
}

TEST_CASE("hand-made compressed streams expand, and no cut one does", "[attachments]") {
  // Node 0: 1 is x, 0 is node 1. Node 1: 1 is y, 0 the end. The codes are 1 01 1 00, twice.
  const std::string block = "\x08\0x\0\xFF\xFFy\0\0\1\xB0"s;
  const std::string huffman = "\xD2\2\0\0"s + block + block;
  CHECK(expanded(Compression::kHuffman, huffman, 6) == "xyxxyx");
  CHECK_THROWS_AS(expanded(Compression::kHuffman, "\xD3" + huffman.substr(1), 6), notes::Malformed);
  // The literal a, a copy of 5 bytes from 1 back, and the end mark.
  const std::string lz1 = "\5\0\0\0\6\0\0\0\5\0\x30\xC0\x0F\xFF\xFE"s;
  CHECK(expanded(Compression::kLz1, lz1, 6) == "aaaaaa");
  CHECK_THROWS_AS(expanded(Compression::kLz1, lz1, 5), notes::Malformed);
  for (std::size_t size = 1; size < lz1.size(); ++size) {
    CHECK_THROWS_AS(expanded(Compression::kLz1, lz1.substr(0, size), 6), notes::Malformed);
    CHECK_THROWS_AS(expanded(Compression::kHuffman, huffman.substr(0, size), 6), notes::Malformed);
  }
}

TEST_CASE("attachments' names are unique, and the first of a name keeps it", "[attachments]") {
  Document document = memo();
  for (const char* name : {"a.txt", "A.TXT", "a (2).txt", "", "a.txt", ""}) attach(document, name, "x");
  CHECK(names_of(round_trip(GENERATE("a.nsf", "a.dxl"), {document}).first().attachments()) ==
        Names{"a.txt", "A (3).TXT", "a (2).txt", "attachment", "a (4).txt", "attachment (2)"});
}

TEST_CASE("an attachment that cannot be had says why, and costs no other", "[attachments]") {
  Document document = memo();
  for (const v1::Unavailable why : {v1::EXTERNAL, v1::ENCRYPTED, v1::DAMAGED, v1::AVAILABLE}) {
    attach(document, v1::Unavailable_Name(why), some_bytes(500)).set_unavailable(why);
  }
  const Scanned scanned =
      round_trip(GENERATE("a.nsf", "a.dxl"), {document}, GENERATE(from_range(kCompressions)));
  REQUIRE(scanned.first().attachments_size() == 4);
  for (const Attachment& attachment : scanned.first().attachments()) {
    CHECK(v1::Unavailable_Name(attachment.unavailable()) == attachment.name());
    CHECK(attachment.size() == 500);
    CHECK(attachment.content().empty() == (attachment.name() != "AVAILABLE"));
    CHECK(attachment.sha256().empty() == attachment.content().empty());
  }
  CHECK(scanned.result.tally["unavailable_attachments"] == 3);
  CHECK_FALSE(scanned.result.cursor.empty());
}

TEST_CASE("a flipped bit damages an attachment, or in an open file defers its document", "[attachments]") {
  const bool left_open = GENERATE(false, true);
  const TempFolder folder;
  Document document = memo();
  attach(document, "a", "quarterly figures");
  write(folder / "a.nsf", {document}, Compression::kNone, left_open);
  std::string bytes = read_file(folder / "a.nsf");
  bytes.at(bytes.find("quarterly")) = 'p';
  write_file(folder / "a.nsf", bytes);
  const Scanned scanned(folder / "a.nsf", true);
  CHECK(scanned.failures.contains(document.unid()) == left_open);
  if (!left_open) CHECK(scanned.first().attachments(0).unavailable() == v1::DAMAGED);
}

TEST_CASE("a size that the stored bytes cannot give is damage, and one past the limit is unreadable",
          "[attachments]") {
  const auto scan = [](std::size_t stored_size) {
    const TempFolder folder;
    write_file(
        folder / "a.dxl",
        fmt::format(
            "<document><noteinfo unid='{}'/><item name='$FILE'><object><file name='a' compression='lz1' "
            "size='1700000000'><filedata>{}</filedata></file></object></item></document>",
            memo().unid(), std::string(stored_size / 3 * 4, 'A')));
    return Scanned(folder / "a.dxl", true);
  };
  CHECK(scan(3000).first().attachments(0).unavailable() == v1::DAMAGED);
  const Scanned large = scan(4'200'000);
  CHECK_THAT(large.failures.at(memo().unid()), Catch::Contains("1536 MB"));
  CHECK(large.result.cursor.empty());
}

TEST_CASE("the limit is on a document's attachments together", "[attachments]") {
  notes::Attachments attachments;
  for (int i = 0; i < 2; ++i) attachments.add({.compression = Compression::kLz1, .size = 800 << 20U});
  int fetched = 0;
  const auto fetch = [&](const auto& /*file*/, const auto& expand) {
    ++fetched;
    expand(10 << 20U, [] { return std::string_view(); });
    return v1::AVAILABLE;
  };
  Document document;
  Tally tally;
  CHECK_THROWS_AS(attachments.read(document, notes::Attachments::Wanted::kAll, fetch, tally),
                  notes::AttachmentsTooLarge);
  CHECK(fetched == 2);
}

TEST_CASE("compressed items that expand without end make only their document unreadable", "[nsf]") {
  const TempFolder folder;
  NsfWriter writer(folder / "a.nsf", {.compress_items = true});
  Document document = memo();
  for (int i = 0; i < 70; ++i) add_item(document, "Blank", Item::TEXT, 0, std::string(1'000'000, ' '));
  writer.add(document, kSaved);
  document.set_unid(memo(1).unid());
  document.mutable_items()->DeleteSubrange(3, 67);
  writer.add(document, kSaved);
  writer.finish();
  const Scanned scanned(folder / "a.nsf", true);
  CHECK_THAT(scanned.failures.at(memo().unid()), Catch::Contains("64 MB"));
  CHECK(scanned.documents.at(document.unid()).items(2).texts(0).size() == 1'000'000);
}

TEST_CASE("DXL attachments need no size, and any line breaks", "[attachments]") {
  const auto file = [](std::string_view attributes, std::string_view content) {
    const DxlScan scan = scan_dxl_text(fmt::format(
        "<document><item name='$FILE'><object><file name='a' {}>{}</file></object></item></document>",
        attributes, content));
    return scan.documents.at(0).attachments().at(0);
  };
  CHECK(file("", "<filedata>\r\n YW\tJj\r\nZA==\r\n</filedata>").content() == "abcd");
  CHECK(file("compression='LZ1'", "<filedata>BQAAAAYAAAAFADDAD//+</filedata>").content() == "aaaaaa");
  CHECK(file("size='5'", "<filedata>YWJjZA==</filedata>").unavailable() == v1::DAMAGED);
  CHECK(file("compression='zip'", "<filedata>YWJjZA==</filedata>").unavailable() == v1::DAMAGED);
  CHECK(file("", "<filedata>YWJjZ</filedata>").unavailable() == v1::DAMAGED);
  CHECK(file("size='5'", "<filedata/>").unavailable() == v1::EXTERNAL);
  CHECK(file("", "").unavailable() == v1::EXTERNAL);
}

TEST_CASE("with attachments off, only those that MIME parts need are read", "[attachments]") {
  Document document = memo();
  const std::string head = "Content-Type: text/plain\r\n\r\n";
  std::string part(20, '\0');
  put_at<std::uint16_t>(part, 0, 2);
  put_at<std::uint32_t>(part, 2, 6);
  put_at<std::uint8_t>(part, 6, 2);
  put_at<std::uint16_t>(part, 8, head.size() + 8);
  put_at<std::uint16_t>(part, 12, head.size());
  add_item(document, "Body", Item::OPAQUE, notes::item_type::kMimePart, part + head + "body.txt");
  attach(document, "other.txt", "other").set_unavailable(v1::DAMAGED);
  attach(document, "body.txt", "body");
  const Scanned scanned = round_trip(GENERATE("a.nsf", "a.dxl"), {document}, Compression::kNone, false);
  CHECK(names_of(scanned.first().attachments()) == Names{"body.txt"});
  CHECK(scanned.result.tally["unavailable_attachments"] == 0);
}

TEST_CASE("the seal flag hides a value only beside seal data", "[attachments]") {
  const char* file = GENERATE("a.nsf", "a.dxl");
  Document document = memo();
  add_item(document, "Subject", Item::TEXT);
  add_item(document, "Salary", Item::TEXT).set_seal(true);
  add_item(document, "Body", Item::RICH_TEXT).set_seal(true);
  CHECK(round_trip(file, {document}).first().items(1).texts(0) == "text");

  add_item(document, "$Seal", Item::OPAQUE, notes::item_type::kSeal, "ciphertext");
  add_item(document, "$SealData", Item::OPAQUE, notes::item_type::kSealData, "ciphertext");
  const Scanned scanned = round_trip(file, {document});
  REQUIRE(names_of(scanned.first().items()) == Names{"Subject", "Salary", "Body"});
  for (const Item& item : scanned.first().items()) {
    CHECK((item.type() == Item::UNAVAILABLE) == item.seal());
    CHECK((item.unavailable() == v1::ENCRYPTED) == item.seal());
    CHECK(item.texts().empty() == item.seal());
    CHECK(item.mime().empty());
  }
  CHECK(scanned.result.tally["encrypted_items"] == 2);
  CHECK_FALSE(scanned.first().readers_unknown());
}

TEST_CASE("seal data always leaves an unavailable item", "[attachments]") {
  const char* file = GENERATE("a.nsf", "a.dxl");
  Document document = memo();
  for (int i = 0; i < 2; ++i) add_item(document, "$SealData", Item::OPAQUE, notes::item_type::kSealData);
  const Document unnamed = round_trip(file, {document}).first();
  REQUIRE(names_of(unnamed.items()) == Names{"$SealData"});
  CHECK(unnamed.items(0).unavailable() == v1::ENCRYPTED);
  CHECK(unnamed.items(0).raw().empty());

  document = memo();
  add_item(document, "Audience", Item::UNAVAILABLE).set_readers(true);
  const Document named = round_trip(file, {document}).first();
  REQUIRE(names_of(named.items()) == Names{"Audience"});
  CHECK(named.items(0).unavailable() == v1::ENCRYPTED);
  CHECK(named.readers_unknown());
}

TEST_CASE("what a sealed DXL item holds is not looked at", "[attachments]") {
  const DxlScan scan = scan_dxl_text(fmt::format(
      "<document><item name='a' sealed='true'>{}</item><item name='b'><text>c</text></item></document>",
      GENERATE("", "x", "<number>x</number>", "<richtext><par>x</par></richtext>")));
  CHECK(scan.documents.at(0).items(0).type() == Item::UNAVAILABLE);
  CHECK(scan.documents.at(0).items(1).texts(0) == "c");
  CHECK(scan.result.tally["invalid_values"] == 0);
}

// Not a test: see "Fuzzing" in docs/development.md.
TEST_CASE("write the fuzzers' seeds", "[.seeds]") {
  const std::filesystem::path folder = build_folder() / "seeds";
  for (const char* kind : {"nsf", "dxl"}) std::filesystem::create_directories(folder / kind);
  std::vector documents{SampleDocuments().make(1), memo()};
  const Attachment& attachment = attach(documents[0], "a.txt", "to be or not to be, to be or not to be");
  add_item(documents[0], "Body", Item::RICH_TEXT);
  add_item(documents[1], "Salary", Item::UNAVAILABLE);
  for (const Compression compression : kCompressions) {
    const int number = static_cast<int>(compression);
    write(folder / fmt::format("nsf/{}.nsf", number), documents, compression, number == 0);
    write(folder / fmt::format("dxl/{}.dxl", number), documents, compression);
    const std::string value = to_file_item(attachment, compression, 0).raw();
    std::string note = "\1\3\0\0\0"s;
    put<std::uint16_t>(note, value.size());
    write_file(folder / fmt::format("nsf/{}.note", number),
               note + value + compressed(compression, attachment.content()));
  }
}

}  // namespace
}  // namespace notestream::testing
