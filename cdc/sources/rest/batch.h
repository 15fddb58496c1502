#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cdc/sources/rest/connection.h"
#include "cdc/sources/rest/document_reader.h"

namespace notestream::rest {

// Documents that are fetched with one call, and the server's answer for each.
class Batch {
 public:
  struct Entry {
    Meta listed;
    std::optional<Spool::Extent> json;
    std::vector<Download> files;
    std::string failure;     // Why there is no JSON.
    bool not_found = false;  // It is deleted, or hidden from this login.
  };

  explicit Batch(const std::filesystem::path& scratch) : spool(scratch) {}

  // Throws only when the server fails as a whole. What is wrong with one document is in its entry.
  void fetch_documents(Connection& connection, const std::string& mode, const Task& task);
  void fetch_attachments(Connection& connection, const Task& task);

  std::vector<Entry> entries;
  Spool spool;

 private:
  void download(const Unid& unid, Download& file, Connection& connection, const Task& task);
  void ask(std::span<Entry> part, Connection& connection, const std::string& mode, const Task& task);
};

// The attachments that a document names, yet to be fetched.
std::vector<Download> files_of(Json document);

}  // namespace notestream::rest
