#include "app/reports/spool.h"

#include <algorithm>
#include <new>

namespace notestream::app {

Spool::~Spool() {
  for (const Stream& stream : streams_) {
    if (stream.handle != nullptr) static_cast<void>(std::fclose(stream.handle));
  }
}

std::FILE* Spool::open() {
  // Reading starts at the beginning anyway, which is all that a rewind asks for.
  const auto seek = [](void*, off64_t* offset, int whence) {
    return *offset == 0 && whence == SEEK_SET ? 0 : -1;
  };
  const auto close = [](void* cookie) {
    static_cast<Stream*>(cookie)->handle = nullptr;
    return 0;
  };
  Stream& stream = streams_.emplace_back(Stream{.spool = this});
  stream.handle = ::fopencookie(&stream, "w+", {.read = read, .write = write, .seek = seek, .close = close});
  if (stream.handle == nullptr) throw std::bad_alloc();
  return stream.handle;
}

ssize_t Spool::write(void* cookie, const char* bytes, std::size_t size) {
  Stream& stream = *static_cast<Stream*>(cookie);
  Spool& spool = *stream.spool;
  if (spool.failure_) return 0;
  try {
    spool.file_.append({bytes, size});
    if (stream.extents.empty() || stream.extents.back().end != spool.size_) {
      stream.extents.push_back({spool.size_, spool.size_});
    }
    stream.extents.back().end = spool.size_ += size;
    return static_cast<ssize_t>(size);
  } catch (...) {
    spool.failure_ = std::current_exception();
    return 0;
  }
}

ssize_t Spool::read(void* cookie, char* buffer, std::size_t size) {
  Stream& stream = *static_cast<Stream*>(cookie);
  if (stream.extents_read == stream.extents.size()) return 0;
  Extent& extent = stream.extents[stream.extents_read];
  try {
    const std::size_t wanted = std::min<std::uint64_t>(size, extent.end - extent.begin);
    const std::size_t count = stream.spool->file_.read_at(extent.begin, {buffer, wanted});
    extent.begin += count;
    if (extent.begin == extent.end) ++stream.extents_read;
    return static_cast<ssize_t>(count);
  } catch (...) {
    stream.spool->failure_ = std::current_exception();
    return -1;
  }
}

}  // namespace notestream::app
