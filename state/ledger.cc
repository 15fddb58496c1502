#include "state/ledger.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "proto/text.h"
#include "state/staging.h"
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
  // Every search passes the newest files, of which there are few.
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;

  rocksdb::Options options = Store::default_options();
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.memtable_whole_key_filtering = true;
  // With one hint for all keys, each key of a sorted batch is inserted from where the last one went.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewCappedPrefixTransform(0));
  // UNIDs are random, so each merge rewrites the whole level below.
  options.level0_file_num_compaction_trigger = 8;
  // And each search may need any file, so that all should stay open: this keeps them few.
  options.target_file_size_multiplier = 3;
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
    if (head.entries() == 0) all_unids.emplace();
    std::string bytes;
    if (store.get(kCheckpointKey, bytes)) parse(bytes, checkpoint.emplace());
    if (store.get(kNamesKey, bytes)) parse(bytes, names);
    for (const std::string& name : names.names()) {
      name_numbers.emplace(fold_name(name), committed_names++);
    }
  }

  void drop_staged() {
    staged.clear();
    sealed.clear();
    unwritten.clear();
  }

  Store store;
  Staging staged;
  Staging sealed;
  // Held while writing. It guards the three members that a write changes: this one and the committed_ ones.
  std::mutex writing;
  // The records that go with `sealed`, the head first. Empty once they are written.
  std::vector<std::pair<std::string_view, std::string>> unwritten;
  int sealed_names = 0;
  // During a first load, where nearly every search would be in vain.
  std::optional<UnidFilter> all_unids;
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
  if (!storage_->all_unids || storage_->all_unids->may_hold(unid)) {
    std::optional<std::string_view> bytes = storage_->staged.find(unid);
    if (!bytes) bytes = storage_->sealed.find(unid);
    if (!bytes && storage_->store.get(unid.bytes(), storage_->value)) bytes = storage_->value;
    if (bytes) {
      storage_->parse(*bytes, entry);
      return true;
    }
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
  if (storage_->all_unids) storage_->all_unids->add(unid);
  storage_->staged.put(unid, entry);
}

void Ledger::for_each(const std::function<void(const Unid&, Entry&)>& visit) {
  write_sealed();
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

void Ledger::commit() {
  seal();
  write_sealed();
}

void Ledger::commit(Checkpoint checkpoint) {
  const bool same = checkpoint_ && checkpoint_->SerializeAsString() == checkpoint.SerializeAsString();
  seal(same ? nullptr : &checkpoint);
  write_sealed();
  checkpoint_ = std::move(checkpoint);
  if (head_.entries() > 0) storage_->all_unids.reset();
}

void Ledger::seal() { seal(nullptr); }

void Ledger::seal(const Checkpoint* checkpoint) {
  write_sealed();
  Storage& storage = *storage_;
  const std::lock_guard lock(storage.writing);
  std::string head = head_.SerializeAsString();
  if (storage.staged.size() == 0 && checkpoint == nullptr && head == storage.committed_head) return;

  std::swap(storage.staged, storage.sealed);
  storage.staged.clear();
  storage.unwritten.emplace_back(kHeadKey, std::move(head));
  if (checkpoint != nullptr) storage.unwritten.emplace_back(kCheckpointKey, checkpoint->SerializeAsString());
  storage.sealed_names = storage.names.names_size();
  if (storage.sealed_names > storage.committed_names) {
    storage.unwritten.emplace_back(kNamesKey, storage.names.SerializeAsString());
  }
}

void Ledger::write_sealed() {
  constexpr std::size_t kBytesAroundEntry = 32;
  Storage& storage = *storage_;
  const std::lock_guard lock(storage.writing);
  if (storage.unwritten.empty()) return;
  rocksdb::WriteBatch batch(storage.sealed.bytes() + (storage.sealed.size() * kBytesAroundEntry));
  // RocksDB takes keys in order much faster than random ones.
  for (const auto& [key, entry] : storage.sealed.sorted()) storage.store.check(batch.Put(key, entry));
  for (const auto& [key, value] : storage.unwritten) storage.store.check(batch.Put(key, value));
  storage.store.write(batch);
  storage.committed_names = storage.sealed_names;
  storage.committed_head = std::move(storage.unwritten.front().second);
  storage.unwritten.clear();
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
