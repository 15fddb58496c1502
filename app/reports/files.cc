#include "app/reports/document_text.h"
#include "app/reports/export.h"
#include "app/reports/file_names.h"
#include "base/log.h"

namespace notestream::app {

void export_files(const Document& document, OutputFolder& folder, Exported& exported) {
  if (document.attachments().empty()) return;
  OutputFolder own = folder.subfolder(document.unid());
  for (const Attachment& attachment : document.attachments()) {
    if (attachment.unavailable() != v1::AVAILABLE) {
      log::warn("attachment {} of document {} is {}", one_line(attachment.name()), document.unid(),
                unavailable_text(attachment.unavailable()));
      continue;
    }
    exported.count_file(
        own.add({.wanted = attachment.name()}, [&](File& file) { file.append(attachment.content()); }));
  }
}

}  // namespace notestream::app
