#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/task.h"
#include "proto/event.h"
#include "proto/unid.h"
#include "sinks/sink.h"

namespace notestream::sinks {

// One way in which the tables differ from a document. A document can have several.
struct Difference {
  enum class Kind : std::uint8_t { kMissingRow, kSurplusRow, kValue, kAttachment };

  Kind kind = Kind::kValue;
  Unid unid;
  Place place;       // Of the document; for kSurplusRow, of the row.
  std::string name;  // An item, a column that starts with _, or an attachment. Empty for a whole row.
  // As text, cut to a length fit to show. Nothing for NULL or for none.
  std::optional<std::string> in_notes;
  std::optional<std::string> in_sql;
};

// Compares documents with what a target's tables really hold, under the mapping that it records. It only
// reads, takes no lock that holds up a sink, and its memory does not grow with the documents. For one thread.
class Audit {
 public:
  using Report = std::function<void(const Difference&)>;

  // Connects. A target without this source's tables lacks every row.
  Audit(const SinkOptions& options, Report report);
  ~Audit();

  // A live document. Takes the attachments' content out of it. False when the mapping leaves it out. Its
  // differences are reported on this thread, by flush() at the latest. Among thousands of them in one batch,
  // a document may get only its first.
  bool add(Document& document);
  void flush();
  // How many of the documents that add() has last accepted are yet to be reported on.
  std::uint64_t pending() const;
  // Every live row, but for those of continuation tables. The caller knows which of them are surplus.
  // `visit` may call only same_table().
  void for_each_live_row(const std::function<void(const Unid&, const Place&)>& visit, const Task& task);
  // The same, for one UNID.
  std::vector<Place> live_places(const Unid& unid);
  // The `doubtful` UNIDs that have attachments, but no row that those belong to. It looks at
  // `only` these UNIDs, or without any, at all.
  std::vector<Unid> stray_attachments(std::span<const Unid> only,
                                      const std::function<bool(const Unid&)>& doubtful);
  // Whether a document of the one place has its row in the table of the other, as with merged forms.
  bool same_table(const Place& a, const Place& b) const;

  stream::Bookmark bookmark();
  std::string replica_id();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace notestream::sinks
