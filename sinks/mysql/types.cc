#include "sinks/mysql/types.h"

#include <algorithm>
#include <chrono>

namespace notestream::sinks::mysql {

Limits limits_for(std::size_t packet_bytes) {
  using std::chrono::sys_days;
  using std::chrono::year;
  // Of a row's 8,126 bytes, a value keeps 41 at most: a longer one can move out of line. Towards the limit of
  // 65,535 bytes a longtext counts 12.
  Limits limits{.name_bytes = kNameBytes, .items_per_table = 180};
  limits.value_bytes = std::min(limits.value_bytes, packet_bytes - 1024);
  limits.earliest = sys_days(year(1) / 1 / 1);
  limits.latest = sys_days(year(10'000) / 1 / 1) - Hundredths(1);
  limits.finite_numbers_only = true;
  return limits;
}

// MySQL's JSON type would respell numbers, and MariaDB's is longtext anyway.
std::string_view sql_type(Storage storage) {
  switch (storage) {
    case Storage::kKey:
      return "varchar(255)";
    case Storage::kInteger:
      return "bigint";
    case Storage::kNumber:
      return "double";
    case Storage::kInstant:
      return "datetime(2)";
    case Storage::kDate:
      return "date";
    case Storage::kTime:
      return "time(2)";
    case Storage::kBytes:
      return "longblob";
    default:
      return "longtext";
  }
}

}  // namespace notestream::sinks::mysql
