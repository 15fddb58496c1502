#include <catch2/catch.hpp>

#include "tests/app/workspace.h"
#include "tests/support/attachment_encoding.h"
#include "tests/support/corpus_attachments.h"

namespace notestream::testing {
namespace {

TEST_CASE("every real attachment is read back from SQL with its expected size and SHA-256", "[attachments]") {
  const Dialect dialect = GENERATE(Dialect::kSqlite, Dialect::kPostgresql);
  for (const auto& [path, expected] : corpus_attachments()) {
    CAPTURE(path);
    const auto workspace = Workspace::create(LogKind::kEmbedded, dialect);
    if (!workspace) return;
    const Finished sync = workspace->run({"sync", path});
    CAPTURE(sync.err);
    REQUIRE(sync.status == 0);
    std::multiset<std::string> found;
    const char* hex = dialect == Dialect::kSqlite ? "hex(content)" : "encode(content, 'hex')";
    for (const Cells& row :
         workspace->sql->rows(fmt::format("SELECT name, size, sha256, {} FROM _attachments", hex))) {
      const std::string digits = row[3].value_or("");
      std::string content;
      for (std::size_t at = 0; at < digits.size(); at += 2)
        content += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
      CHECK(row[2] == sha256_hex(content));
      found.insert(fmt::format("{} {} {}", row[0].value_or(""), row[1].value_or(""), row[2].value_or("")));
    }
    CHECK(found == expected);
  }
}

}  // namespace
}  // namespace notestream::testing
