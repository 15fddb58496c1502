#pragma once

#include <cstdint>
#include <vector>

#include "tests/support/domino/libnotes/wire.h"
#include "tests/support/notes_model.h"

namespace notestream::testing::libnotes {

// A note's items as the C API gives them for these OPEN_ flags.
std::vector<WireItem> items_of(const NotesModel::Stored& stored, std::uint32_t open_flags);

// What is left of them in a sealed note.
std::vector<WireItem> sealed(std::vector<WireItem> items);

bool has_large_summary(const Document& document);

}  // namespace notestream::testing::libnotes
