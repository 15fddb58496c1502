#include "state/ledger.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "proto/text.h"
#include "state/store.h"

namespace notestream::state {
namespace {

constexpr std::uint32_t kFormat = 1;
// An entry's key is its UNID's 16 bytes. No other key has that length.
constexpr std::string_view kHeadKey = "head";
constexpr std::string_view kCheckpointKey = "checkpoint";
constexpr std::string_view kNamesKey = "names";
constexpr std::uint64_t kNoOrdinal = std::numeric_limits<std::uint64_t>::max();

rocksdb::Options ledger_options() {
  // One cache for every ledger of the process. Indexes and filters live in it, in parts, so that memory does
  // not grow with the count of documents.
  static const std::shared_ptr<rocksdb::Cache> kCache = rocksdb::NewLRUCache(24U << 20U, 0);
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = kCache;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.cache_index_and_filter_blocks = true;
  table.partition_filters = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;

  rocksdb::Options options = Store::default_options();
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.memtable_whole_key_filtering = true;
  return options;
}

}  // namespace

struct Ledger::Storage {
  Storage(const std::filesystem::path& folder, Store::Access access)
      : store(folder, access, kFormat, ledger_options()) {}

  void parse(std::string_view bytes, google::protobuf::MessageLite& message) const {
    if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      store.check(rocksdb::Status::Corruption("a record cannot be decoded"));
    }
  }

  void load(Head& head, std::optional<Checkpoint>& checkpoint) {
    committed_head.clear();
    names.Clear();
    name_numbers.clear();
    committed_names = 0;
    store.get(kHeadKey, committed_head);
    parse(committed_head, head);
    std::string bytes;
    if (store.get(kCheckpointKey, bytes)) parse(bytes, checkpoint.emplace());
    if (store.get(kNamesKey, bytes)) parse(bytes, names);
    for (const std::string& name : names.names()) {
      name_numbers.emplace(fold_name(name), committed_names++);
    }
  }

  struct Span {
    std::size_t start;
    std::size_t size;
  };
  std::string_view staged_bytes(Span span) const {
    return std::string_view(buffer).substr(span.start, span.size);
  }

  void drop_staged() {
    staged.clear();
    buffer.clear();
  }

  Store store;
  std::unordered_map<Unid, Span> staged;
  std::string buffer;
  std::string committed_head;
  std::string value;

  // A rollback keeps the new names: a number without an entry that uses it does no harm.
  Names names;
  int committed_names = 0;
  std::unordered_map<std::string, std::uint32_t> name_numbers;  // By folded name, and by each spelling seen.
};

Ledger::Ledger(std::unique_ptr<Storage> storage) : storage_(std::move(storage)) {
  storage_->load(head_, checkpoint_);
}

Ledger::Ledger(Ledger&& other) noexcept = default;
Ledger::~Ledger() = default;

Ledger Ledger::open(const std::filesystem::path& folder) {
  return Ledger(std::make_unique<Storage>(folder, Store::Access::kWrite));
}

std::optional<Ledger> Ledger::inspect(const std::filesystem::path& folder) {
  if (!Store::exists(folder)) return std::nullopt;
  return Ledger(std::make_unique<Storage>(folder, Store::Access::kRead));
}

bool Ledger::find(const Unid& unid, Entry& entry) {
  if (const auto staged = storage_->staged.find(unid); staged != storage_->staged.end()) {
    storage_->parse(storage_->staged_bytes(staged->second), entry);
    return true;
  }
  if (storage_->store.get(unid.bytes(), storage_->value)) {
    storage_->parse(storage_->value, entry);
    return true;
  }
  entry.Clear();
  entry.set_ordinal(kNoOrdinal);
  entry.set_gone(v1::Deletion::MISSING);
  return false;
}

void Ledger::put(const Unid& unid, Entry& entry) {
  if (entry.ordinal() == kNoOrdinal) {
    entry.set_ordinal(head_.entries());
    head_.set_entries(head_.entries() + 1);
  }
  const std::size_t start = storage_->buffer.size();
  entry.AppendToString(&storage_->buffer);
  storage_->staged[unid] = {.start = start, .size = storage_->buffer.size() - start};
}

void Ledger::for_each(const std::function<void(const Unid&, Entry&)>& visit) {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> cursor(storage_->store.db().NewIterator(options));
  Entry entry;
  for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next()) {
    if (cursor->key().size() != Unid::kSize) continue;
    storage_->parse(cursor->value().ToStringView(), entry);
    visit(Unid::from_bytes(cursor->key().ToStringView()), entry);
  }
  storage_->store.check(cursor->status());
}

std::size_t Ledger::uncommitted() const { return storage_->staged.size(); }

std::uint32_t Ledger::name_number(const std::string& name) {
  auto& numbers = storage_->name_numbers;
  if (const auto known = numbers.find(name); known != numbers.end()) return known->second;
  const auto [folded, is_new] = numbers.emplace(fold_name(name), storage_->names.names_size());
  if (is_new) storage_->names.add_names(name);
  return numbers.emplace(name, folded->second).first->second;
}

const std::string& Ledger::name(std::uint32_t number) const {
  if (std::cmp_greater_equal(number, storage_->names.names_size())) {
    storage_->store.check(rocksdb::Status::Corruption("an item's name is missing"));
  }
  return storage_->names.names(static_cast<int>(number));
}

void Ledger::commit() { write(nullptr); }

void Ledger::commit(Checkpoint checkpoint) {
  const bool same = checkpoint_ && checkpoint_->SerializeAsString() == checkpoint.SerializeAsString();
  write(same ? nullptr : &checkpoint);
  checkpoint_ = std::move(checkpoint);
}

void Ledger::write(const Checkpoint* checkpoint) {
  Store& store = storage_->store;
  std::string head = head_.SerializeAsString();
  if (storage_->staged.empty() && checkpoint == nullptr && head == storage_->committed_head) return;

  // RocksDB takes keys in order much faster than random ones.
  std::vector<std::pair<Unid, Storage::Span>> sorted(storage_->staged.begin(), storage_->staged.end());
  std::ranges::sort(sorted, {}, [](const auto& staged) { return staged.first.bytes(); });
  rocksdb::WriteBatch batch;
  for (const auto& [unid, span] : sorted) store.check(batch.Put(unid.bytes(), storage_->staged_bytes(span)));
  store.check(batch.Put(kHeadKey, head));
  if (checkpoint != nullptr) store.check(batch.Put(kCheckpointKey, checkpoint->SerializeAsString()));
  if (storage_->names.names_size() > storage_->committed_names) {
    store.check(batch.Put(kNamesKey, storage_->names.SerializeAsString()));
  }
  store.write(batch);
  storage_->committed_names = storage_->names.names_size();
  storage_->committed_head = std::move(head);
  storage_->drop_staged();
}

void Ledger::roll_back() {
  if (storage_->store.failed()) {
    storage_->store.reopen();
    // The write that failed may have reached the disk all the same.
    storage_->load(head_, checkpoint_);
  }
  storage_->drop_staged();
  storage_->parse(storage_->committed_head, head_);
}

}  // namespace notestream::state
