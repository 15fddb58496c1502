#include <openssl/evp.h>
#include <sqlite3.h>

#include <array>
#include <catch2/catch.hpp>
#include <cstring>
#include <fstream>
#include <random>
#include <set>

#include "tests/app/workspace.h"
#include "tests/stream/broker.h"
#include "tests/support/dxl_writer.h"
#include "tests/support/memory.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using stream::kafka::Broker;

constexpr std::size_t kMegabyte = 1'000'000;

Document memo(int number, std::uint32_t sequence, std::string subject) {
  Document document;
  document.set_unid(fmt::format("{:032X}", number));
  document.set_sequence(sequence);
  document.mutable_place()->set_form("Memo");
  Item& item = *document.add_items();
  item.set_name("Subject");
  item.add_texts(std::move(subject));
  return document;
}

std::string letters(std::size_t count) {
  std::mt19937 random(count);
  std::string text(count, ' ');
  for (char& letter : text) letter = static_cast<char>('a' + (random() % 26));
  return text;
}

Finished succeed(const Workspace& space, Arguments arguments) {
  Finished finished = space.run(std::move(arguments));
  CAPTURE(finished.err);
  REQUIRE(finished.status == 0);
  return finished;
}

Finished run_on(const Workspace& space, const char* command, const std::vector<Document>& documents) {
  write_dxl(space.folder / "crm.xml", documents);
  return space.run({command, "crm.xml"});
}

void configure(const Broker& broker, const std::map<std::string, std::string>& settings) {
  const auto request = broker.resource();
  auto* only = request.get();
  for (const auto& [name, value] : settings)
    rd_kafka_ConfigResource_set_config(only, name.c_str(), value.c_str());
  rd_kafka_AlterConfigs(broker.admin->get(), &only, 1, nullptr, broker.answers.get());
  broker.answer();
  const auto& first = *settings.begin();
  REQUIRE(eventually([&] { return broker.configuration()[first.first] == first.second; }));
}

// A record as any client sees it.
struct Seen {
  std::int32_t partition = 0;
  std::string key;
  bool tombstone = false;
  std::string headers;
};

std::vector<Seen> records_in(const Broker& broker) {
  using stream::kafka::Edge;
  const auto topic = require_topic(*broker.admin, "", broker.task);
  const auto ends = list_offsets(*broker.admin, topic, Edge::kEnd, broker.task);
  const auto handle = broker.admin->open_topic();
  std::vector<Seen> records;
  for (std::int32_t partition = 0; partition < topic.partitions; ++partition) {
    if (ends[partition] == 0) continue;
    rd_kafka_consume_start(handle.get(), partition, 0);
    for (std::int64_t next = 0; next < ends[partition];) {
      const stream::kafka::MessageHandle message(rd_kafka_consume(handle.get(), partition, 30'000));
      REQUIRE((message && message->err == RD_KAFKA_RESP_ERR_NO_ERROR));
      next = message->offset + 1;
      Seen seen{.partition = partition,
                .key = {static_cast<const char*>(message->key), message->key_len},
                .tombstone = message->payload == nullptr};
      rd_kafka_headers_t* headers = nullptr;
      REQUIRE(rd_kafka_message_headers(message.get(), &headers) == RD_KAFKA_RESP_ERR_NO_ERROR);
      for (std::size_t i = 0; i < rd_kafka_header_cnt(headers); ++i) {
        const char* name = nullptr;
        const void* value = nullptr;
        std::size_t size = 0;
        rd_kafka_header_get_all(headers, i, &name, &value, &size);
        seen.headers += fmt::format("{}={};", name, std::string_view(static_cast<const char*>(value), size));
      }
      records.push_back(std::move(seen));
    }
    rd_kafka_consume_stop(handle.get(), partition);
  }
  return records;
}

TEST_CASE("S31 a 5 MB text arrives whole, and so does the small document after it", "[large]") {
  const auto space = Workspace::create(GENERATE(LogKind::kEmbedded, LogKind::kKafka));
  if (!space) return;
  const std::string text = letters(5 * kMegabyte);
  CHECK(run_on(*space, "sync", {memo(1, 1, text), memo(2, 1, "small")}).changes() == "2 0 0");
  CHECK((space->sql->column("SELECT subject FROM memo ORDER BY _unid") == Cells{text, "small"}));
  std::set<std::string> printed;
  for (const Event& event : space->events()) printed.insert(find_item(event.document(), "Subject")->texts(0));
  CHECK((printed == std::set<std::string>{text, "small"}));

  REQUIRE(std::filesystem::remove_all(space->folder / ".notestream" / space->sql->source() / "ledger") > 0);
  CHECK(succeed(*space, {"capture", "crm.xml"}).changes() == "0 0 0");
}

TEST_CASE("S31 a topic with a lower limit refuses a document by name, which is sent again later", "[large]") {
  const auto space = Workspace::create(LogKind::kKafka);
  Broker broker;
  if (!space || !broker.start(1, space->sql->source())) return;
  broker.log->writer(broker.task);
  configure(broker, {{"max.message.bytes", "600000"}});
  // More than one batch lies between the refusal and the last document.
  std::vector documents{memo(1, 1, letters(9 * kMegabyte))};
  for (int i = 2; i <= 41; ++i) documents.push_back(memo(i, 1, std::string(500'000, 'x')));
  const Finished refused = run_on(*space, "capture", documents);
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err,
             Contains(documents[0].unid()) && Contains("a record of 900") && Contains("max.message.bytes"));
  CHECK(refused.changes() == "40 0 0");
  succeed(*space, {"apply"});
  CHECK(space->sql->cell("SELECT count(*) FROM memo") == "40");

  configure(broker, {{"max.message.bytes", "1048588"}});
  SECTION("by the same state") {}
  SECTION("by a new state") { std::filesystem::remove_all(space->folder / ".notestream"); }
  CHECK(succeed(*space, {"sync", "crm.xml"}).changes() == "1 0 0");
  CHECK(space->sql->cell("SELECT max(length(subject)) FROM memo") == "9000000");
}

TEST_CASE("S35 a document's events, pieces and tombstones share a partition, and have headers", "[large]") {
  const auto space = Workspace::create(LogKind::kKafka);
  Broker broker;
  if (!space || !broker.start(12, space->sql->source())) return;
  broker.log->writer(broker.task);
  const Document other = memo(2, 1, "stays");
  // The first is an ordinary event, whose partition is tested to be the one that Java picks.
  CHECK(run_on(*space, "capture", {memo(1, 1, "small"), other}).status == 0);
  CHECK(run_on(*space, "capture", {memo(1, 2, letters(2 * kMegabyte)), other}).status == 0);
  CHECK(run_on(*space, "capture", {memo(1, 3, letters(kMegabyte)), other}).status == 0);
  if (GENERATE(false, true)) std::filesystem::remove_all(space->folder / ".notestream");
  CHECK(run_on(*space, "capture", {other}).changes() == "0 0 1");

  const std::string unid = memo(1, 1, "").unid();
  const std::string source = fmt::format("source={};", space->sql->source());
  std::set<std::int32_t> partitions;
  std::string story;
  for (const Seen& record : records_in(broker)) {
    if (record.key == "heartbeat") CHECK(record.headers == "operation=HEARTBEAT;" + source);
    if (!record.key.starts_with(unid)) continue;
    partitions.insert(record.partition);
    const std::size_t end = record.headers.find(';');
    CHECK(record.headers.substr(end + 1) == source + "kind=DOCUMENT;form=Memo;");
    const std::size_t start = record.headers.find('=') + 1;
    story += fmt::format("{}{}{} ", record.tombstone ? "-" : "", record.headers.substr(start, end - start),
                         record.key.substr(unid.size()));
  }
  CHECK(partitions.size() == 1);
  CHECK(story ==
        "CREATE UPDATE PIECE/0 PIECE/1 PIECE/2 -PIECE/2 UPDATE PIECE/0 PIECE/1 -PIECE/0 -PIECE/1 DELETE ");
}

// A child's peak memory starts from this process's, so large contents pass through it a part at a time.
class Sha256 {
 public:
  Sha256() { EVP_DigestInit(context_.get(), EVP_sha256()); }
  void add(const std::vector<unsigned char>& bytes) {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }
  std::string hex() {
    std::array<unsigned char, 32> digest{};
    EVP_DigestFinal(context_.get(), digest.data(), nullptr);
    std::string text;
    for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  Handle<EVP_MD_CTX, EVP_MD_CTX_free> context_{EVP_MD_CTX_new()};
};

// Exports one document with an attachment of noise, and returns the attachment's digest.
std::string export_noise(const Workspace& space, std::uint32_t sequence, std::size_t size) {
  Document document = memo(1, sequence, "Survey");
  Attachment& attachment = *document.add_attachments();
  attachment.set_name("survey.bin");
  attachment.set_content("@@@");
  write_dxl(space.folder / "crm.xml", std::array{document});
  std::string frame = read_file(space.folder / "crm.xml");
  frame.replace(frame.find("size='3'"), 8, fmt::format("size='{}'", size));
  const std::size_t place = frame.find("QEBA");

  std::ofstream file(space.folder / "crm.xml", std::ios::binary);
  file << frame.substr(0, place);
  std::mt19937_64 random(sequence);
  Sha256 digest;
  std::vector<unsigned char> part;
  std::string encoded(kMegabyte, ' ');
  for (std::size_t left = size; left > 0; left -= part.size()) {
    part.resize(std::min<std::size_t>(left, 600'000));
    for (std::size_t i = 0; i < part.size(); i += sizeof(std::uint64_t)) {
      const std::uint64_t noise = random();
      std::memcpy(&part[i], &noise, sizeof noise);
    }
    digest.add(part);
    auto* out = reinterpret_cast<unsigned char*>(encoded.data());
    file.write(encoded.data(), EVP_EncodeBlock(out, part.data(), static_cast<int>(part.size()))) << '\n';
  }
  file << frame.substr(place + 4);
  return digest.hex();
}

std::string digest_in_sqlite(const std::filesystem::path& path) {
  sqlite3* opened = nullptr;
  sqlite3_open(path.c_str(), &opened);
  const Handle<sqlite3, sqlite3_close> database(opened);
  sqlite3_stmt* prepared = nullptr;
  sqlite3_prepare_v2(opened, "SELECT rowid FROM _attachments", -1, &prepared, nullptr);
  const Handle<sqlite3_stmt, sqlite3_finalize> query(prepared);
  REQUIRE(sqlite3_step(prepared) == SQLITE_ROW);
  sqlite3_blob* found = nullptr;
  sqlite3_blob_open(opened, "main", "_attachments", "content", sqlite3_column_int64(prepared, 0), 0, &found);
  const Handle<sqlite3_blob, sqlite3_blob_close> blob(found);
  REQUIRE(blob);
  Sha256 digest;
  std::vector<unsigned char> part;
  for (int at = 0; at < sqlite3_blob_bytes(found); at += static_cast<int>(part.size())) {
    part.resize(std::min<std::size_t>(kMegabyte, sqlite3_blob_bytes(found) - at));
    sqlite3_blob_read(found, part.data(), static_cast<int>(part.size()), at);
    digest.add(part);
  }
  return digest.hex();
}

constexpr std::size_t kAttachmentBytes = 200 * kMegabyte;

void succeed_within_limit(const Workspace& space, const Arguments& arguments) {
  CAPTURE(arguments);
  const std::size_t peak = succeed(space, arguments).peak_bytes;
  if (kMemoryIsComparable) CHECK(peak < (256 * kMegabyte) + kAttachmentBytes);
}

TEST_CASE("a 200 MB attachment passes the embedded log in 256 MB plus its size", "[large]") {
  const auto space = Workspace::create();
  const std::string digest = export_noise(*space, 1, kAttachmentBytes);
  succeed_within_limit(*space, {"sync", "crm.xml", "--to", "sqlite:copy.db"});
  CHECK(digest_in_sqlite(space->folder / "copy.db") == digest);
}

TEST_CASE("a 200 MB attachment passes Kafka in 256 MB plus its size, also after compaction", "[large]") {
  const auto space = Workspace::create(LogKind::kKafka, Dialect::kPostgresql);
  Broker broker;
  if (!space || !broker.start(1, space->sql->source())) return;
  broker.log->writer(broker.task);
  export_noise(*space, 1, 10 * kMegabyte);
  succeed(*space, {"capture", "crm.xml"});
  const std::string digest = export_noise(*space, 2, kAttachmentBytes);
  succeed_within_limit(*space, {"capture", "crm.xml"});
  succeed_within_limit(*space, {"apply"});
  CHECK(space->sql->cell("SELECT encode(sha256(content), 'hex') FROM _attachments") == digest);

  configure(broker, {{"cleanup.policy", "compact"},
                     {"min.compaction.lag.ms", "0"},
                     {"min.cleanable.dirty.ratio", "0"},
                     {"segment.ms", "1"}});
  Event event;
  event.set_format(kEventFormat);
  event.set_operation(v1::HEARTBEAT);
  stream::EventBatch heartbeat;
  heartbeat.add(event);
  REQUIRE(eventually([&] {
    // A write closes the segment, and only closed ones are compacted.
    const auto writer = broker.log->writer(broker.task);
    writer->append(heartbeat);
    writer->flush();
    broker.task.sleep(std::chrono::milliseconds(500));
    const auto reader = broker.log->reader({}, broker.task);
    const auto first = reader->next();
    return first && parse_event(first->value, event) && event.operation() == v1::UPDATE;
  }));
  succeed_within_limit(*space, {"apply", "--to", "sqlite:copy.db"});
  CHECK(digest_in_sqlite(space->folder / "copy.db") == digest);
  broker.delete_topic();
}

}  // namespace
}  // namespace notestream::testing
