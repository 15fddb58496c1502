#include "tests/support/mysql_target.h"

#include <fmt/core.h>
#include <mysql.h>

#include <cstdlib>
#include <stdexcept>

#include "base/handle.h"

namespace notestream::testing {
namespace {

class MysqlTarget final : public SqlTarget {
 public:
  // mysql://USER[:PASSWORD]@HOST:PORT[?OPTIONS]
  explicit MysqlTarget(std::string url) : url_(std::move(url)), connection_(mysql_init(nullptr)) {
    const std::size_t start = url_.find("//") + 2;
    const std::size_t at = url_.find('@');
    const std::size_t colon = url_.find(':', at);
    const std::string login = url_.substr(start, at - start);
    const std::size_t user_end = login.find(':');
    const std::string password = user_end == std::string::npos ? "" : login.substr(user_end + 1);
    if (mysql_real_connect(connection_.get(), url_.substr(at + 1, colon - at - 1).c_str(),
                           login.substr(0, user_end).c_str(), password.c_str(), nullptr,
                           static_cast<unsigned>(std::stoi(url_.substr(colon + 1))), nullptr,
                           CLIENT_MULTI_STATEMENTS) == nullptr) {
      throw std::runtime_error(mysql_error(connection_.get()));
    }
    rows(
        "SET NAMES utf8mb4 COLLATE utf8mb4_bin, sql_mode = "
        "'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES'");
  }

  ~MysqlTarget() override {
    mysql_rollback(connection_.get());
    mysql_query(connection_.get(), ("DROP DATABASE IF EXISTS `" + source() + '`').c_str());
  }

  std::string url() const override { return url_; }

  std::vector<Cells> rows(const std::string& sql) override {
    // The sink is the one to create the database.
    selected_ = selected_ || mysql_select_db(connection_.get(), source().c_str()) == 0;
    int status = mysql_real_query(connection_.get(), sql.data(), sql.size());
    // A script's statement may have a SET before it.
    if (status == 0 && mysql_more_results(connection_.get()) != 0)
      status = mysql_next_result(connection_.get());
    const Handle<MYSQL_RES, mysql_free_result> answer(status == 0 ? mysql_store_result(connection_.get())
                                                                  : nullptr);
    if (mysql_errno(connection_.get()) != 0)
      throw std::runtime_error(sql + ": " + mysql_error(connection_.get()));
    std::vector<Cells> result;
    while (char* const* const row = answer ? mysql_fetch_row(answer.get()) : nullptr) {
      Cells& cells = result.emplace_back();
      const auto* const sizes = mysql_fetch_lengths(answer.get());
      for (unsigned i = 0; i < mysql_num_fields(answer.get()); ++i) {
        cells.push_back(row[i] == nullptr
                            ? Cell()
                            : render({row[i], sizes[i]}, mysql_fetch_field_direct(answer.get(), i)->type));
      }
    }
    return result;
  }

 protected:
  std::string tables_query() const override {
    return "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND "
           "table_type = 'BASE TABLE'";
  }
  std::string columns_query(const std::string& table) const override {
    return fmt::format(R"(SHOW COLUMNS FROM "{}")", table);
  }

 private:
  static std::string render(std::string text, enum_field_types type) {
    if (type == MYSQL_TYPE_DOUBLE) return fmt::format("{}", std::strtod(text.c_str(), nullptr));
    if (type == MYSQL_TYPE_DATETIME) text.replace(text.find(' '), 1, "T") += 'Z';
    return text;
  }

  std::string url_;
  Handle<MYSQL, mysql_close> connection_;
  bool selected_ = false;
};

}  // namespace

std::unique_ptr<SqlTarget> mysql_target(const std::string& url) { return std::make_unique<MysqlTarget>(url); }

}  // namespace notestream::testing
