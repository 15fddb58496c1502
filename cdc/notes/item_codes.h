#pragma once

#include <cstdint>

// Notes' TYPE_ codes.
namespace notestream::notes::item_type {
inline constexpr std::uint16_t kComposite = 0x0001;  // Rich text, as CD records.
inline constexpr std::uint16_t kObject = 0x0003;     // Points at an attachment or the like.
inline constexpr std::uint16_t kReferenceList = 0x0004;
inline constexpr std::uint16_t kSeal = 0x0009;
inline constexpr std::uint16_t kSealData = 0x000A;
inline constexpr std::uint16_t kSealList = 0x000B;
inline constexpr std::uint16_t kMimePart = 0x0019;
inline constexpr std::uint16_t kSeal2 = 0x001F;
inline constexpr std::uint16_t kError = 0x0100;
inline constexpr std::uint16_t kNumber = 0x0300;
inline constexpr std::uint16_t kNumberList = 0x0301;
inline constexpr std::uint16_t kTime = 0x0400;
inline constexpr std::uint16_t kTimeList = 0x0401;
inline constexpr std::uint16_t kText = 0x0500;
inline constexpr std::uint16_t kTextList = 0x0501;
inline constexpr std::uint16_t kMailHeader = 0x0502;
inline constexpr std::uint16_t kUserId = 0x0700;
}  // namespace notestream::notes::item_type

// Notes' ITEM_ bits.
namespace notestream::notes::item_flag {
inline constexpr std::uint16_t kSign = 0x0001;
inline constexpr std::uint16_t kSeal = 0x0002;
inline constexpr std::uint16_t kSummary = 0x0004;
inline constexpr std::uint16_t kAuthors = 0x0020;
inline constexpr std::uint16_t kNames = 0x0040;
inline constexpr std::uint16_t kProtected = 0x0200;
inline constexpr std::uint16_t kReaders = 0x0400;
}  // namespace notestream::notes::item_flag
