#include "cdc/sources/rest/batch.h"

#include <algorithm>
#include <unordered_map>

#include "base/log.h"

namespace notestream::rest {
namespace {

Call bulk_call(std::span<const Batch::Entry> entries, const std::string& mode) {
  std::string unids;
  for (const Batch::Entry& entry : entries)
    unids += fmt::format("{}\"{}\"", unids.empty() ? "" : ",", entry.listed.note.unid.text());
  return {.path = "/bulk/unid",
          .parameters = "&richTextAs=mime",
          .body = fmt::format(R"({{"mode":{},"unids":[{}]}})", quote(mode), unids)};
}

// Tells a server that is down from one that fails on a document.
void throw_if_down(Connection& connection, const Task& task) {
  connection.object_once({.path = "/scope/access"}, task);
}

}  // namespace

std::vector<Download> files_of(Json document) {
  std::vector<Download> files;
  const Json names = document[kFilesField];
  if (!names.text().empty()) files.push_back({.name = std::string(names.text())});
  names.each([&](Json file) {
    const std::string_view name = file.is_text() ? file.text() : file["filename"].text();
    if (!name.empty()) files.push_back({.name = std::string(name)});
  });
  return files;
}

void Batch::ask(std::span<Entry> part, Connection& connection, const std::string& mode, const Task& task) {
  std::unordered_multimap<Unid, Entry*> waiting;
  for (Entry& entry : part) {
    entry = {.listed = entry.listed};
    waiting.emplace(entry.listed.note.unid, &entry);
  }
  std::string stray = "the server's reply has no valid answer for it";
  connection.array(bulk_call(part, mode), task, [&](Json element, std::string_view text) {
    const std::optional<Meta> meta = meta_of(element);
    const std::optional<Unid> unid = meta ? meta->note.unid : subject_of(element);
    const auto found = unid ? waiting.find(*unid) : waiting.end();
    if (found == waiting.end()) {
      if (is_error(element)) stray = connection.words_of(element);
      return;
    }
    Entry& entry = *found->second;
    waiting.erase(found);
    if (meta) {
      entry.json = spool.append(text);
      entry.files = files_of(element);
    } else {
      entry.failure = "the server says: " + connection.words_of(element);
      entry.not_found = error_id(element) == Refusal::kNoSuchDocument;
    }
  });
  for (const auto& [unid, entry] : waiting) entry->failure = stray;
}

// One document can break the reply for all, so a part that keeps failing is halved until that one is alone.
void Batch::fetch_documents(Connection& connection, const std::string& mode, const Task& task) {
  constexpr int kMostFailures = 40;
  std::vector<std::span<Entry>> parts = {entries};
  for (int failures = 0; !parts.empty();) {
    const std::span<Entry> part = parts.back();
    parts.pop_back();
    try {
      const auto attempt = [&] { ask(part, connection, mode, task); };
      failures == 0 ? with_retries(task, attempt) : attempt();
    } catch (const TransientError& error) {
      if (++failures > kMostFailures) throw;
      throw_if_down(connection, task);
      if (part.size() == 1) {
        part[0] = {.listed = part[0].listed, .failure = error.what()};
      } else {
        parts.push_back(part.subspan(part.size() / 2));
        parts.push_back(part.first(part.size() / 2));
      }
    }
  }
}

void Batch::download(const Unid& unid, Download& file, Connection& connection, const Task& task) {
  const Call call{.path = fmt::format("/attachments/{}/{}", unid.text(), http::escape(file.name))};
  const auto leave_unavailable = [&](const Error& error) {
    throw_if_down(connection, task);
    log::warn("an attachment is unavailable: {}", error.what());
  };
  try {
    with_retries(task, [&] {
      const std::uint64_t start = spool.size();
      connection.bytes(call, task, [&](std::string_view piece) {
        if (spool.size() - start > notes::kMostAttachmentMb << 20U) throw notes::AttachmentsTooLarge();
        spool.append(piece);
      });
      file.content = {.offset = start, .size = spool.size() - start};
    });
  } catch (const Refusal& error) {
    leave_unavailable(error);
  } catch (const Fault& error) {
    leave_unavailable(error);
  }
}

void Batch::fetch_attachments(Connection& connection, const Task& task) {
  for (Entry& entry : entries) {
    try {
      for (Download& file : entry.files) {
        // A URL cannot hold these names.
        if (file.name != "." && file.name != "..") download(entry.listed.note.unid, file, connection, task);
      }
    } catch (const TransientError& error) {
      throw_if_down(connection, task);
      entry = {.listed = entry.listed, .failure = error.what()};
    } catch (const notes::AttachmentsTooLarge& error) {
      entry = {.listed = entry.listed, .failure = error.what()};
    }
  }
}

}  // namespace notestream::rest
