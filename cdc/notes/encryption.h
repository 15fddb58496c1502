#pragma once

#include "base/tally.h"
#include "proto/event.h"

// An encrypted note has its keys in $Seal and its ciphertext in $SealData. Only in such a note does an item's
// seal flag mean that the value is gone: elsewhere it is a wish for the next save.
namespace notestream::notes {

bool has_seal_data(const Document& document);

// Makes each encrypted value one UNAVAILABLE item, and counts it. The seal's own items are removed, but one
// stands for the encrypted values when the note names none of them.
void mark_encrypted_items(Document& document, Tally& tally);

}  // namespace notestream::notes
