#include "cdc/sources/dxl/export_reader.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "cdc/sources/dxl/values.h"

namespace notestream::dxl {
namespace {

constexpr std::string_view kNamespace = "http://www.lotus.com/dxl";

// Hand-made files leave the namespace out, and then only the name can tell.
bool is_dxl_root(const Element& root) {
  bool declares_dxl = false;
  root.for_each_attribute([&](std::string_view name, std::string_view value) {
    declares_dxl = declares_dxl || (name.starts_with("xmlns") && value.starts_with(kNamespace));
  });
  if (declares_dxl) return true;
  return root["xmlns"].empty() && (root.name() == "database" || is_data_note(root) ||
                                   (root.name() == "note" && root.find("class").has_value()));
}

class RootHandler final : public XmlHandler {
 public:
  explicit RootHandler(const XmlReader& xml) : xml_(xml) {}

  void start(const Element& element) override {
    if (found_) return;
    if (!is_dxl_root(element)) {
      throw Error("{}: not a DXL export (its root element is <{:.40}>)", xml_.where(), element.name());
    }
    found_ = true;
    for (const unsigned char c : trimmed(element["replicaid"])) {
      // Notes shows the ID with a colon in the middle.
      if (c != ':') replica_id_ += static_cast<char>(std::toupper(c));
    }
    const bool is_hex =
        std::ranges::all_of(replica_id_, [](unsigned char c) { return std::isxdigit(c) != 0; });
    if (!replica_id_.empty() && (replica_id_.size() != 16 || !is_hex)) {
      throw Error("{}: replicaid is not 16 hex digits; mend or remove it", xml_.where());
    }
  }
  void text(std::string_view /*piece*/) override {}
  void end() override {}

  bool found() const { return found_; }
  const std::string& replica_id() const { return replica_id_; }

 private:
  const XmlReader& xml_;
  bool found_ = false;
  std::string replica_id_;
};

// Finds the data notes, which are the root or its children, and skips the design between them.
class ExportHandler final : public XmlHandler {
 public:
  ExportHandler(const XmlReader& xml, const cdc::SourceOptions& options, const ExportCallbacks& callbacks,
                Tally& tally)
      : callbacks_(callbacks), notes_(xml, options, tally) {}

  void start(const Element& element) override {
    ++depth_;
    if (note_depth_ != 0) {
      notes_.start(element);
    } else if (depth_ <= 2 && is_data_note(element)) {
      note_depth_ = depth_;
      notes_.begin(element);
    } else if (depth_ == 2 && element.name() == "databaseinfo") {
      stated_count_ = parse_integer<std::uint64_t>(element["numberofdocuments"]);
    }
  }

  void text(std::string_view piece) override {
    if (note_depth_ != 0) notes_.text(piece);
  }

  void end() override {
    if (depth_ == note_depth_) {
      note_depth_ = 0;
      notes_.finish();
      callbacks_.on_note(notes_);
    } else if (note_depth_ != 0) {
      notes_.end();
    }
    --depth_;
  }

  std::optional<std::uint64_t> stated_count() const { return stated_count_; }

 private:
  const ExportCallbacks& callbacks_;
  NoteReader notes_;
  int depth_ = 0;
  int note_depth_ = 0;  // Of the open data note, or 0.
  std::optional<std::uint64_t> stated_count_;
};

}  // namespace

std::string read_replica_id(const std::filesystem::path& path) {
  constexpr std::size_t kBlockSize = 4096;
  const File file = File::open_to_read(path);
  XmlReader xml(file);
  RootHandler root(xml);
  while (!root.found() && xml.read_more(root, kBlockSize)) {
  }
  return root.replica_id();
}

std::optional<std::uint64_t> read_export(const std::filesystem::path& path, const cdc::SourceOptions& options,
                                         const ExportCallbacks& callbacks, Tally& tally) {
  const File file = File::open_to_read(path);
  XmlReader xml(file);
  ExportHandler handler(xml, options, callbacks, tally);
  xml.read_all(handler, callbacks.on_progress);
  return handler.stated_count();
}

}  // namespace notestream::dxl
