#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proto/event.h"
#include "sinks/sink.h"

namespace notestream::sinks {

// What a sink would make of some documents.
struct Plan {
  struct Column {
    Place place;
    std::string item;
    std::string table;
    std::string column;
    std::string type;      // As _notestream_columns spells it.
    std::string sql_type;  // In the target's dialect.
  };
  struct Table {
    Place place;
    std::string table;
  };

  std::vector<Table> tables;    // The first of each place.
  std::vector<Column> columns;  // An item that never has a value, or is left out, has none.
  // They prepare the target, for a sink that may not change tables.
  std::vector<std::string> statements;
};

// Plans with the sink's own logic, and changes nothing. Its memory grows with the columns, not the documents.
class Planner {
 public:
  // A URL without a host, such as "postgresql://", stands for an empty target of that kind. With any other
  // the plan starts from the tables that are there.
  explicit Planner(const SinkOptions& options);
  ~Planner();

  // Takes the attachments' content out of the document.
  void add(Document& document);
  Plan finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace notestream::sinks
