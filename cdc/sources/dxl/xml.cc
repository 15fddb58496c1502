#include "cdc/sources/dxl/xml.h"

#include <expat.h>
#include <unicode/ucnv.h>

#include <array>
#include <atomic>
#include <exception>
#include <new>
#include <thread>

#include "base/error.h"
#include "base/handle.h"
#include "cdc/sources/dxl/xml_relay.h"
#include "proto/text.h"

namespace notestream::dxl {
namespace {

constexpr int kMostDepth = 256;
// Expat holds a tag or a comment in memory until its end.
constexpr std::uint64_t kLongestMarkupMb = 8;

// An editor that saves a file in another encoding leaves its declaration alone, so the mark outranks it.
const char* encoding_by_mark(const File& file) {
  std::array<char, 3> bytes{};
  const std::string_view start(bytes.data(), file.read_at(0, bytes));
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) return "UTF-16";
  return start == "\xEF\xBB\xBF" ? "UTF-8" : nullptr;
}

// Teaches expat a code page of single bytes, such as windows-1252.
int describe_encoding(void* /*data*/, const char* name, XML_Encoding* encoding) {
  UErrorCode status = U_ZERO_ERROR;
  const Handle<UConverter, ucnv_close> converter(ucnv_open(name, &status));
  if (!converter || ucnv_getMaxCharSize(converter.get()) != 1) return XML_STATUS_ERROR;
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  char byte = 0;
  for (int& code : encoding->map) {
    const char* source = &byte;
    status = U_ZERO_ERROR;
    code = ucnv_getNextUChar(converter.get(), &source, source + 1, &status);
    if (status > U_ZERO_ERROR) code = -1;
    ++byte;
  }
  return XML_STATUS_OK;
}

class Recorder final : public XmlHandler {
 public:
  Recorder(XML_Parser expat, XmlRelay& relay) : expat_(expat), relay_(&relay) {}
  void start(const Element& element) override { relay_->start(element, XML_GetCurrentLineNumber(expat_)); }
  void text(std::string_view piece) override { relay_->text(piece, XML_GetCurrentLineNumber(expat_)); }
  void end() override { relay_->end(XML_GetCurrentLineNumber(expat_)); }

 private:
  XML_Parser expat_;
  XmlRelay* relay_;
};

}  // namespace

std::string_view trimmed(std::string_view text) {
  // XML has no other character below the space.
  const auto is_space = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<std::string_view> Element::find(std::string_view attribute) const {
  for (const char** pair = attributes_; *pair != nullptr; pair += 2) {
    if (attribute == pair[0]) return pair[1];
  }
  return std::nullopt;
}

bool is_true(std::string_view attribute_value) {
  return attribute_value == "1" || same_name(attribute_value, "true");
}

std::string place_in(const std::filesystem::path& path, std::uint64_t line) {
  return fmt::format("{}, line {}", path.string(), line);
}

struct XmlReader::Parser {
  const File& file;
  Handle<XML_ParserStruct, XML_ParserFree> expat;
  XmlHandler* handler = nullptr;
  std::exception_ptr failure;
  std::atomic<std::uint64_t> offset = 0;
  std::uint64_t offset_at_last_event = 0;
  int depth = 0;
  bool has_root = false;

  std::string where() const { return place_in(file.path(), XML_GetCurrentLineNumber(expat.get())); }

  // No exception may cross expat, which is C.
  template <typename Action>
  static void guarded(void* data, Action action) {
    Parser& self = *static_cast<Parser*>(data);
    if (self.failure) return;
    self.offset_at_last_event = self.offset;
    try {
      action(self);
    } catch (...) {
      self.failure = std::current_exception();
      XML_StopParser(self.expat.get(), XML_FALSE);
    }
  }

  static void on_start(void* data, const char* qualified_name, const char** attributes) {
    guarded(data, [&](Parser& self) {
      if (++self.depth > kMostDepth) {
        throw Error("{}: elements are nested more than {} deep, which is the limit", self.where(),
                    kMostDepth);
      }
      self.has_root = true;
      const char* name = qualified_name;
      const char* end = name;
      while (*end != '\0') {
        if (*end++ == ':') name = end;
      }
      self.handler->start(Element({name, end}, attributes));
    });
  }

  static void on_end(void* data, const char* /*name*/) {
    guarded(data, [](Parser& self) {
      --self.depth;
      self.handler->end();
    });
  }

  static void on_text(void* data, const char* text, int size) {
    guarded(data, [&](Parser& self) { self.handler->text({text, static_cast<std::size_t>(size)}); });
  }

  // Serves for both the declaration of an entity and the use of an undeclared one.
  template <typename... Unused>
  static void on_entity(void* data, const char* name, Unused... /*unused*/) {
    guarded(data, [&](Parser& self) {
      throw Error("{}: the XML entity '{:.40}' is not allowed in DXL; write out its text", self.where(),
                  name);
    });
  }

  [[noreturn]] void fail(bool at_end) const {
    if (failure) std::rethrow_exception(failure);
    const XML_Error code = XML_GetErrorCode(expat.get());
    const std::string_view cause = XML_ErrorString(code);
    if (code == XML_ERROR_UNKNOWN_ENCODING || code == XML_ERROR_INCORRECT_ENCODING) {
      throw Error("{}: {}; save the file as UTF-8 and declare that", where(), cause);
    }
    if (!has_root) throw Error("{}: not a DXL export (XML: {})", where(), cause);
    if (at_end && depth > 0) throw Error("{}: the file is cut short; export or copy it again", where());
    throw Error("{}, column {}: malformed XML: {}; mend the file or export it again", where(),
                XML_GetCurrentColumnNumber(expat.get()) + 1, cause);
  }
};

XmlReader::XmlReader(const File& file) : parser_(new Parser{.file = file}) {
  parser_->expat.reset(XML_ParserCreate(encoding_by_mark(file)));
  XML_Parser expat = parser_->expat.get();
  if (expat == nullptr) throw std::bad_alloc();
  XML_SetUserData(expat, parser_.get());
  XML_SetElementHandler(expat, Parser::on_start, Parser::on_end);
  XML_SetCharacterDataHandler(expat, Parser::on_text);
  XML_SetEntityDeclHandler(expat, Parser::on_entity);
  XML_SetSkippedEntityHandler(expat, Parser::on_entity);
  XML_SetUnknownEncodingHandler(expat, describe_encoding, nullptr);
}

XmlReader::~XmlReader() = default;

bool XmlReader::read_more(XmlHandler& handler, std::size_t size) {
  Parser& parser = *parser_;
  if (parser.offset - parser.offset_at_last_event > kLongestMarkupMb << 20U) {
    throw Error("{}: a tag or comment is longer than {} MB, which is the limit", parser.where(),
                kLongestMarkupMb);
  }
  auto* buffer = static_cast<char*>(XML_GetBuffer(parser.expat.get(), static_cast<int>(size)));
  if (buffer == nullptr) throw std::bad_alloc();
  const std::size_t count = parser.file.read_at(parser.offset, {buffer, size});
  const bool at_end = count == 0;
  if (at_end && parser.offset == 0) throw Error("{} is empty; export it again", parser.file.path().string());
  parser.offset += count;
  parser.handler = &handler;
  if (XML_ParseBuffer(parser.expat.get(), static_cast<int>(count), at_end ? 1 : 0) != XML_STATUS_OK) {
    parser.fail(at_end);
  }
  return !at_end;
}

void XmlReader::read_all(XmlHandler& handler, const std::function<void(std::uint64_t)>& on_progress) {
  constexpr std::size_t kBlockSize = std::size_t{64} << 10U;
  if (parser_->file.size() <= 4 * kBlockSize) {
    while (read_more(handler, kBlockSize)) on_progress(bytes_read());
    return;
  }
  relay_ = std::make_unique<XmlRelay>();
  const std::jthread parsing([this](const std::stop_token& stop) {
    const std::stop_callback abandon(stop, [this] { relay_->abandon(); });
    std::exception_ptr failure;
    try {
      Recorder recorder(parser_->expat.get(), *relay_);
      while (read_more(recorder, kBlockSize)) {
      }
    } catch (...) {
      failure = std::current_exception();
    }
    relay_->close(std::move(failure));
  });
  while (relay_->play(handler)) on_progress(bytes_read());
}

std::uint64_t XmlReader::bytes_read() const { return parser_->offset; }

std::uint64_t XmlReader::line() const {
  return relay_ ? relay_->line() : XML_GetCurrentLineNumber(parser_->expat.get());
}

std::string XmlReader::where(std::uint64_t line) const { return place_in(parser_->file.path(), line); }

}  // namespace notestream::dxl
