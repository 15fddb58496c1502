#include "app/reports/document_text.h"
#include "app/reports/export.h"
#include "app/reports/file_names.h"

namespace notestream::app {
namespace {

// Further lines are indented, so that no value can pass for another item.
void append_line(std::string& out, const Line& line) {
  out += one_line(line.label) + ": ";
  for (const char c : line.value) {
    out += c == '\n' || c == '\r' ? std::string_view("\n    ") : std::string_view(&c, 1);
  }
  out += '\n';
}

}  // namespace

void export_profile(const Document& document, OutputFolder& folder, Exported& exported) {
  if (document.place().kind() != Place::PROFILE) return;
  std::string text;
  for (const Line& line : header_lines(document)) append_line(text, line);
  text += '\n';
  for (const Item& item : document.items())
    append_line(text, {.label = item.name(), .value = item_text(item)});
  const std::string title = one_line(document.place().form() + ' ' + document.profile_key());
  exported.count_file(folder.add({.wanted = title + ".txt", .tail = ' ' + document.unid()},
                                 [&text](File& file) { file.append(text); }));
}

}  // namespace notestream::app
