#include <catch2/catch.hpp>
#include <random>

#include "base/error.h"
#include "proto/event.h"
#include "proto/text.h"
#include "proto/time.h"
#include "proto/unid.h"

namespace notestream {
namespace {

TEST_CASE("every day that Notes can store is written and read back") {
  constexpr std::int64_t kJulian1970 = 2'440'588;
  std::mt19937_64 random(7);
  for (int i = 0; i < 20'000; ++i) {
    Time time;
    if (i % 3 != 0)
      time.date.emplace(std::chrono::days(static_cast<std::int64_t>(random() % (1U << 24U)) - kJulian1970));
    if (i % 4 != 0) time.clock = Hundredths(random() % 8'640'000);
    CAPTURE(time.text());
    REQUIRE(Time::parse(time.text()) == time);
  }
}

TEST_CASE("times are spelt in ISO 8601") {
  const Instant instant(Hundredths(169'262'168'385));
  CHECK(Time::of(instant).text() == "2023-08-21T12:41:23.85Z");
  CHECK(Time::of(Instant(Hundredths(-1))).text() == "1969-12-31T23:59:59.99Z");
  for (const char* wrong :
       {"2023-02-30", "24:00:00.00", "2023-08-21T12:41:23Z", "Z", "next week", "2023-8-21"}) {
    CHECK_FALSE(Time::parse(wrong));
  }
}

TEST_CASE("a typed time is read in any usual ISO spelling, and refused where it is ambiguous") {
  const auto expected = std::chrono::sys_days(std::chrono::year(2024) / 5 / 1) + std::chrono::hours(10);
  for (const char* text : {"2024-05-01T10:00:00Z", "2024-05-01 10:00", "2024-05-01t10:00:00.00z",
                           "2024-05-01T12:00:00+02:00", "2024-05-01 15:30:00 +0530", "2024-05-01T05:00-05"}) {
    CAPTURE(text);
    CHECK(parse_typed_instant(text) == Instant(expected));
  }
  for (const char* text : {"01/05/2024", "01-05-24", "2024-13-01", "2024-05-01T10", ""}) {
    CHECK_FALSE(parse_typed_instant(text));
  }
}

TEST_CASE("a UNID is read in either case, and from its stored form") {
  const std::string text = "85255E180065A18785255BF2006FFBAF";
  CHECK(Unid::parse(fold_name(text)).value_or(Unid()).text() == text);
  const std::string stored("\x87\xA1\x65\x00\x18\x5E\x25\x85\xAF\xFB\x6F\x00\xF2\x5B\x25\x85", 16);
  CHECK(Unid::from_stored(stored).text() == text);
  CHECK_FALSE(Unid::parse(text.substr(1)));
  CHECK_FALSE(Unid::parse("G" + text.substr(1)));
}

TEST_CASE("names match in any case and script") {
  CHECK(same_name("Status", "STATUS"));
  CHECK(same_name("Größe", "GRÖßE"));
  CHECK(same_name("Имя", "ИМЯ"));
  CHECK_FALSE(same_name("Maße", "Masse"));
  CHECK_FALSE(same_name("Form", "Forms"));
}

TEST_CASE("parsing an event leaves nothing of the one before, and refuses a newer format") {
  Event first;
  first.set_format(kEventFormat);
  first.set_source("crm");
  first.set_operation(v1::CREATE);
  first.mutable_document()->set_unid(Unid().text());
  Event second = first;
  first.mutable_document()->add_items()->add_texts("left over");
  first.add_former_places()->set_form("Lead");

  Event event;
  REQUIRE(parse_event(first.SerializeAsString(), event));
  REQUIRE(parse_event(second.SerializeAsString(), event));
  CHECK(event.SerializeAsString() == second.SerializeAsString());
  CHECK_FALSE(parse_event("not an event", event));
  CHECK_FALSE(parse_event("", event));
  second.set_format(kEventFormat + 1);
  CHECK_THROWS_AS(parse_event(second.SerializeAsString(), event), Error);
}

}  // namespace
}  // namespace notestream
