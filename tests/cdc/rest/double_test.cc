// The double's own behaviour, through plain HTTP calls: the tests of the source are only as good as it is.

#include <catch2/catch.hpp>

#include "base/http.h"
#include "tests/support/domino/rest_front.h"
#include "tests/support/environment.h"
#include "tests/support/sample_documents.h"

namespace notestream::testing {
namespace {

using Catch::Contains;
using Catch::EndsWith;
using namespace std::chrono_literals;

std::size_t count(std::string_view text, std::string_view word) {
  std::size_t found = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) ++found;
  return found;
}

struct Served {
  Served() {
    add(0, 8);
    REQUIRE(log_in("correct horse") == 200);
  }

  void add(std::uint64_t first, std::uint64_t end) {
    const std::scoped_lock lock(domino.mutex);
    for (std::uint64_t number = first; number < end; ++number) domino.database.save(samples.make(number));
  }
  void change(const std::function<void()>& work) {
    const std::scoped_lock lock(domino.mutex);
    work();
  }
  http::Response call(const std::string& path, const std::string& body = {}) {
    return client.send({.method = body.empty() ? "GET" : "POST",
                        .path = path,
                        .headers = {"Authorization: Bearer " + bearer, "Content-Type: application/json"},
                        .body = body},
                       Task());
  }
  int log_in(const std::string& password) {
    const auto reply =
        call("/auth", fmt::format(R"({{"username":"CN=Sync Agent/O=Example","password":"{}"}})", password));
    const std::string rest = reply.body.substr(std::string_view(R"({"bearer":")").size());
    bearer = rest.substr(0, rest.find('"'));
    return reply.status;
  }
  http::Response query(const std::string& dql, const std::string& more = {}) {
    return call("/query?dataSource=crm&action=execute", fmt::format(R"({{"query":"{}"{}}})", dql, more));
  }
  std::size_t found(const std::string& dql) { return count(query(dql).body, "@meta"); }
  std::string unid(std::uint64_t number) const { return samples.unid(number).text(); }

  SampleDocuments samples;
  Domino domino;
  RestFront front{domino};
  http::Client client{{.url = front.base_url(), .ca_file = front.ca_file()}};
  std::string bearer;
};

TEST_CASE_METHOD(Served, "the REST double finds requests that the OpenAPI file does not allow") {
  if (!corpus("domino-api")) return;
  const auto [path, body, fault] = GENERATE(table<std::string, std::string, std::string>({
      {"/documents?dataSource=crm", "", "no such path"},
      {"/bulk/unid?dataSource=crm", "", "no such method"},
      {"/scope", "", "dataSource is missing"},
      {"/scope?dataSource=crm&mode=dql", "", "mode is unknown"},
      {"/lists/All?dataSource=crm&count=many", "", "count is no integer"},
      {"/query?dataSource=crm&action=run", R"({"query":"@all"})", "action is not one of"},
      {"/query?dataSource=crm&action=execute", R"({"mode":"dql"})", "lacks \"query\""},
      {"/query?dataSource=crm&action=execute", R"({"query":"@all","since":1})", "unknown key since"},
      {"/query?dataSource=crm&action=execute", R"({"query":"@all","maxScanDocs":3000000000})", "32 bits"},
      {"/query?dataSource=crm&action=execute", R"({"query":)", "not JSON"},
      {"/bulk/etag?dataSource=crm", R"({"unids":["AB"]})", "wrong length"},
      {"/bulk/etag?dataSource=crm", R"({"unids":["abcdefabcdefabcdefabcdefabcdefab"]})", "upper-case"},
  }));
  CHECK(found("@all") == 8);
  CHECK(front.take_violations().empty());
  CHECK(call(path, body).status == 400);
  const std::vector<std::string> violations = front.take_violations();
  REQUIRE(violations.size() == 1);
  CHECK_THAT(violations[0], Contains(fault));
}

TEST_CASE_METHOD(Served, "the REST double ends tokens, and locks a user out after five failures") {
  CHECK(call("/info").status == 200);
  front.restart();
  CHECK(call("/info").status == 401);
  log_in("correct horse");
  change([&] { domino.database.clock += 6h; });
  CHECK(call("/info").status == 401);

  for (int attempt = 0; attempt < 5; ++attempt) CHECK(log_in("wrong") == 401);
  CHECK(log_in("correct horse") == 401);
  change([&] { domino.database.clock += 1h; });
  CHECK(log_in("correct horse") == 200);
  CHECK(front.logins() == 9);
  CHECK(front.failed_logins() == 6);
}

TEST_CASE_METHOD(Served, "the REST double answers DQL, where a time without a fraction is its whole second") {
  CHECK(found("@ModifiedInThisFile >= @dt('2024-05-01T00:00:00.06Z')") == 3);
  CHECK(found("@ModifiedInThisFile > @dt('2024-05-01T00:00:00Z')") == 0);
  CHECK(found("Form = 'order' and not (@DocumentUniqueID in ('" + unid(0) + "'))") == 1);
  CHECK(found("@ModifiedInThisFile < @dt('2024-05-01T02:00:00.02+02:00') or @DocumentUniqueID = '" + unid(5) +
              "'") == 2);
  CHECK(query("@all and").status == 400);
  CHECK(query("@all", R"(,"maxScanDocs":7)").status == 500);
  add(8, 10);
  CHECK_THAT(query("@all").body,
             Contains(R"("lastmodifiedinfile":"2024-05-01T00:00:00.1Z")") && Contains("+01:00"));
}

TEST_CASE_METHOD(Served, "the REST double leaves out what the schema, the access or a default count hides") {
  Document document = samples.make(0);
  Item& item = *document.add_items();
  item.set_name("Colours");
  item.set_type(Item::TEXT_LIST);
  item.add_texts("red");
  item.add_texts("blue");
  const std::string schema = call("/scope?dataSource=crm").body;
  add(8, 1001);
  CHECK(call("/scope?dataSource=crm").body == schema);
  CHECK(count(call("/lists/All?dataSource=crm").body, "@unid") == 1000);
  CHECK(count(call("/lists/All?dataSource=crm&count=-1").body, "@unid") == 1001);

  change([&] { domino.database.save(document); });
  const std::string path = "/document/" + unid(0) + "?dataSource=crm";
  CHECK_THAT(call(path).body, Contains(R"("Colours":["red","blue"])"));
  front.configure([](RestOptions& options) {
    options.single_valued_fields = {"colours"};
    options.modes_of_form = {{"Invoice", {"default"}}};
    options.hidden_forms = {"Ticket"};
  });
  CHECK_THAT(call(path).body, Contains(R"("Colours":"red")"));
  CHECK_THAT(call("/raw/" + unid(0) + "?dataSource=crm").body, Contains("No form and mode"));
  CHECK(found("@all") == 501);
  change([&] { domino.access_level = 1; });
  CHECK(query("@all").body == "[\n]");
}

TEST_CASE_METHOD(Served, "the REST double fails in the ways that a server can") {
  change([&] {
    domino.database.remove(samples.unid(0));
    domino.unreadable = {samples.unid(1)};
  });
  const auto bulk = call("/bulk/unid?dataSource=crm",
                         fmt::format(R"({{"unids":["{}","{}","{}"]}})", unid(0), unid(1), unid(2)));
  CHECK(bulk.status == 200);
  CHECK_THAT(bulk.body, Contains(R"("errorId":1029)") && Contains(R"("status":500)") && Contains("@meta"));
  CHECK_THAT(call("/document/" + unid(2) + "?dataSource=other").body, Contains(R"("errorId":1112)"));

  const auto broken = [&](RestOptions::Break how) {
    front.configure([how](RestOptions& options) { options.listing_break = how; });
    change([&] { domino.break_listing_after = 3; });
    return query("@all").body;
  };
  CHECK_THROWS_AS(broken(RestOptions::Break::kConnectionLost), TransientError);
  CHECK_THAT(broken(RestOptions::Break::kNoClosingBracket), EndsWith("}\n"));
  CHECK_THAT(broken(RestOptions::Break::kErrorElement), EndsWith("was lost\"}\n]"));
  CHECK(found("@all") == 6);
  change([&] { domino.down = true; });
  CHECK_THROWS_AS(call("/info"), TransientError);
}

}  // namespace
}  // namespace notestream::testing
