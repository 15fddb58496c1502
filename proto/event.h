#pragma once

#include <cstdint>
#include <string_view>

#include "notestream/v1/change.pb.h"
#include "proto/time.h"

namespace notestream {

using v1::Attachment;
using v1::Deletion;
using v1::Document;
using v1::Event;
using v1::Item;
using v1::Place;

inline constexpr std::uint32_t kEventFormat = 1;

// Replaces `event` and reuses its memory, which is twice as fast as a fresh message. False when the bytes are
// neither a heartbeat nor an event with a valid UNID. Throws Error for an event of a newer format.
bool parse_event(std::string_view bytes, Event& event);

// The first item of that name, in any case, or null.
const Item* find_item(const Document& document, std::string_view name);

// Appends to `times` and `utc_offsets`.
void add_time(Item& item, const Time& time);

bool same_place(const Place& a, const Place& b);

}  // namespace notestream
