#include "tests/support/http_double.h"

#include <cstdlib>

#include "base/error.h"

namespace notestream::testing {

HttpDouble::HttpDouble(const std::string& certified) {
  setenv("no_proxy", "127.0.0.1", 1);
  std::vector<std::string> command = {"python3", source_folder() / "tests/support/http_double.py"};
  if (!certified.empty()) {
    const Finished made =
        Process({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=double", "-addext",
                 "subjectAltName=" + certified, "-keyout", "key.pem", "-out", certificate()},
                folder.path())
            .wait();
    if (made.status != 0) throw Error("cannot make a certificate: {}", made.err);
    command.insert(command.end(), {certificate(), "key.pem"});
    scheme_ = "https://";
  }
  server_ = std::make_unique<Process>(command, folder.path());
  if (!eventually([this] { return server_->out().ends_with('\n'); })) {
    throw Error("the HTTP double did not start: {}", server_->err());
  }
  address_ = fmt::format("127.0.0.1:{}", std::stoi(server_->out()));
}

}  // namespace notestream::testing
