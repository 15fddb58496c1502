#pragma once

#include <string>

#include "base/task.h"
#include "cdc/notes/attachments.h"
#include "cdc/sources/nsf/database_file.h"

namespace notestream::cdc::nsf {

// Reads the records that hold attachments, a window at a time. `file` and `task` must outlive it.
class ObjectReader {
 public:
  ObjectReader(const DatabaseFile& file, const Task& task) : file_(&file), task_(&task) {}

  // An Attachments::Fetch. In a file that was left open, damage is an Error: a later copy can have the bytes.
  v1::Unavailable fetch(const notes::StoredFile& stored, const notes::Attachments::Expand& expand);

 private:
  v1::Unavailable read(std::uint32_t id, const notes::Attachments::Expand& expand);

  const DatabaseFile* file_;
  const Task* task_;
  std::string window_;
};

}  // namespace notestream::cdc::nsf
