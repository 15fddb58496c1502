#pragma once

#include <filesystem>

#include "tests/support/notes_model.h"

namespace notestream::testing {

// Replaces the model's notes, IDs and times with those of a database file: documents and profiles, with their
// attachments and stored items, stubs and soft deletions. Throws Error unless every note can be read.
void load_database(NotesModel& model, const std::filesystem::path& path);

}  // namespace notestream::testing
