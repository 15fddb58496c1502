#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cdc/notes/compression.h"
#include "proto/event.h"

// Attachments as Notes stores them: the reverse of cdc/notes, with which it shares no code.
namespace notestream::testing {

// With its size and SHA-256, as a source gives it.
Attachment& attach(Document& document, const std::string& name, std::string content);

std::string sha256_hex(std::string_view bytes);

// Huffman starts a block every 100,000 bytes. LZ1 stores a chunk that it cannot shrink.
std::string compressed(notes::Compression compression, std::string_view bytes);

// The $FILE item and the record that it points at. A DAMAGED attachment gets a wrong digest, and an EXTERNAL
// one a ticket for its content.
Item to_file_item(const Attachment& attachment, notes::Compression compression, std::uint32_t object_id);
std::string to_object(const Attachment& attachment, notes::Compression compression);

// Whether a writer must add $Seal and $SealData.
bool needs_seal(const Document& document);

}  // namespace notestream::testing
