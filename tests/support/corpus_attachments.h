#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace notestream::testing {

// "NAME SIZE SHA256" for each attachment of a document, by file of the corpus. Files without any are left
// out. When it is empty the test is marked as skipped, and must return.
std::map<std::filesystem::path, std::multiset<std::string>> corpus_attachments();

}  // namespace notestream::testing
