#include "app/sheets/package.h"

#include <expat.h>
#include <zip.h>

#include <exception>

#include "base/error.h"
#include "base/handle.h"

namespace notestream::app::sheets {
namespace {

constexpr int kChunkBytes = 64 << 10;
// Expat keeps each open element, and a tag until its end.
constexpr int kMostDepth = 100;
constexpr std::uint64_t kMostTagBytes = 4 << 20;

std::string_view local(std::string_view name) { return name.substr(name.find(':') + 1); }

struct Parser {
  const Package* package;
  PartHandler* handler;
  Handle<XML_ParserStruct, XML_ParserFree> expat{XML_ParserCreate(nullptr)};
  int depth = 0;
  std::uint64_t bytes_since_event = 0;
  bool stopped = false;
  std::exception_ptr failure = nullptr;

  // An event that returns false ends the parsing, and so does an exception, which must not cross expat.
  template <auto Event, typename... Arguments>
  static void call(void* data, Arguments... arguments) {
    Parser& self = *static_cast<Parser*>(data);
    if (self.stopped) return;
    self.bytes_since_event = 0;
    try {
      if ((self.*Event)(arguments...)) return;
    } catch (...) {
      self.failure = std::current_exception();
    }
    self.stopped = true;
    XML_StopParser(self.expat.get(), XML_FALSE);
  }

  bool start(const char* name, const char** attributes) {
    if (++depth > kMostDepth) package->damaged("its XML is nested too deeply");
    handler->start({local(name), attributes});
    return true;
  }
  bool end(const char* name) {
    --depth;
    return handler->end(local(name));
  }
  bool text(const char* piece, int size) const {
    handler->text({piece, static_cast<std::size_t>(size)});
    return true;
  }
  // Without one, there are no entities to expand.
  bool doctype(const char* /*name*/, const char* /*system*/, const char* /*id*/, int /*subset*/) const {
    package->damaged("its XML has a DOCTYPE");
  }
};

}  // namespace

Package::Package(std::string name, std::string bytes)
    : name_(std::move(name)), bytes_(std::make_unique<const std::string>(std::move(bytes))) {
  zip_source_t* source = zip_source_buffer_create(bytes_->data(), bytes_->size(), 0, nullptr);
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (archive == nullptr) {
    zip_source_free(source);
    damaged("it is cut short, or no ZIP file");
  }
  archive_.reset(archive, zip_discard);
}

bool Package::has(const std::string& part) const {
  return zip_name_locate(archive_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0;
}

void Package::parse(const std::string& part, PartHandler& handler, std::uint64_t most_bytes) const {
  const Handle<zip_file_t, zip_fclose> file(zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE));
  if (!file) damaged(fmt::format("{}: {}", part, zip_strerror(archive_.get())));
  zip_stat_t stated{};
  zip_stat(archive_.get(), part.c_str(), ZIP_FL_NOCASE, &stated);
  if (stated.size > most_bytes) too_large(most_bytes);

  Parser parser{.package = this, .handler = &handler};
  XML_Parser expat = parser.expat.get();
  if (expat == nullptr) throw std::bad_alloc();
  XML_SetUserData(expat, &parser);
  XML_SetElementHandler(expat, Parser::call<&Parser::start>, Parser::call<&Parser::end>);
  XML_SetCharacterDataHandler(expat, Parser::call<&Parser::text>);
  XML_SetStartDoctypeDeclHandler(expat, Parser::call<&Parser::doctype>);
  std::string chunk(kChunkBytes, '\0');
  for (std::uint64_t total = 0;;) {
    const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size());
    if (count < 0) damaged(fmt::format("{}: {}", part, zip_file_strerror(file.get())));
    total += static_cast<std::uint64_t>(count);
    parser.bytes_since_event += static_cast<std::uint64_t>(count);
    if (total > stated.size) damaged(part + " is larger than it says");
    if (parser.bytes_since_event > kMostTagBytes) damaged("its XML has a tag without an end");
    const XML_Status status = XML_Parse(expat, chunk.data(), static_cast<int>(count), count == 0 ? 1 : 0);
    if (parser.failure) std::rethrow_exception(parser.failure);
    if (parser.stopped) return;
    if (status != XML_STATUS_OK)
      damaged(fmt::format("{}: {}", part, XML_ErrorString(XML_GetErrorCode(expat))));
    if (count == 0) return;
  }
}

void Package::damaged(std::string_view cause) const {
  throw Error("{} is damaged ({}); save it again as .xlsx", name_, cause);
}

void Package::too_large(std::uint64_t most_bytes) const {
  throw Error(
      "{} has a part that unpacks to more than {} MB, which is the limit; delete the sheets and rows that "
      "are not needed",
      name_, most_bytes >> 20U);
}

}  // namespace notestream::app::sheets
