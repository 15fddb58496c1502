#pragma once

#include <string>
#include <vector>

#include "cdc/notes/document_builder.h"
#include "cdc/sources/capi/connection.h"

namespace notestream::cdc::capi {

// Shows matches to a visitor, and reads those that it wants. They are asked for in batches, so that the
// library reads ahead while the visitor works.
class NoteReader {
 public:
  NoteReader(Connection& connection, Visitor& visitor, Task& task, bool attachments)
      : connection_(connection), visitor_(visitor), task_(task), attachments_(attachments) {}

  void add(const Match& match);
  // Reads the rest.
  Tally finish();
  // Whether a listed note then went without a stub.
  bool saw_one_vanish() const { return saw_one_vanish_; }

 private:
  void read_batch();
  void deliver(const Match& listed, HostProcess& host);
  // Returns why the note is unreadable, or nothing.
  std::string build(const Match& match, HostProcess& host);
  v1::Unavailable fetch(const notes::StoredFile& file, const notes::Attachments::Expand& expand,
                        HostProcess& host);

  Connection& connection_;
  Visitor& visitor_;
  Task& task_;
  bool attachments_;
  std::vector<Match> batch_;
  Frame frame_;  // The last one received.
  notes::DocumentBuilder builder_;
  Document document_;
  std::string name_;
  Tally tally_;
  bool saw_one_vanish_ = false;
};

}  // namespace notestream::cdc::capi
