#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/domino/domino.h"

// The small parts of Domino's two languages that the double knows. Both throw Error for the rest.
namespace notestream::testing {

using NoteTest = std::function<bool(const NotesModel::Stored&)>;

// @all; @ModifiedInThisFile and @Created against @dt(); @DocumentUniqueID and text items with = and in; and,
// or, not.
NoteTest parse_dql(std::string_view query);

// Gives a JSON array. The note is null where a formula runs on none.
using Formula = std::function<std::string(const NotesModel::Stored*)>;

// A list of constants, item names and a few functions of the server and the note.
Formula parse_formula(std::string_view formula, const Domino& domino);

}  // namespace notestream::testing
