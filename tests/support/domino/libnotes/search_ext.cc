// Only one of the two libraries has this file.

#include "tests/support/domino/libnotes/runtime.h"

namespace notestream::testing::libnotes {

NOTES_EXPORT Status NSFSearchExt(Handle database, Handle formula, char* /*view_title*/, std::uint32_t flags,
                                 std::uint32_t flags2, std::uint16_t classes, TimeDate* since,
                                 SearchCallback callback, void* context, TimeDate* until) {
  return search(Call(__func__), database, formula, {.flags = flags, .flags2 = flags2, .classes = classes},
                since, callback, context, until);
}

}  // namespace notestream::testing::libnotes
