#pragma once

#include <memory>

namespace notestream {

template <auto Release>
struct Releaser {
  template <typename T>
  void operator()(T* pointer) const {
    Release(pointer);
  }
};

// Owns a C library's object: Handle<sqlite3, sqlite3_close>.
template <typename T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

}  // namespace notestream
