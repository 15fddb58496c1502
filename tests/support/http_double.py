"""A loopback HTTP server for tests: http_double.py [CERTIFICATE KEY]. Prints its port.

Below /subjects and /schemas it stands in for a Schema Registry, after Confluent's API reference. A file `mode`
in the working folder makes that `down`, `forbidden`, `readonly`, `incompatible`, `login` or `portal`. Other
paths exercise an HTTP client.
"""

import base64
import json
import ssl
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

SCHEMA_ID = 0x01020384
subjects = {}


def serialized(schema):
    """The FileDescriptorProto, which protoc wraps in a set: a tag and a varint."""
    Path("registered.proto").write_text(schema)
    subprocess.run(["protoc", "-I.", "-oregistered.pb", "registered.proto"], check=True)
    data = Path("registered.pb").read_bytes()
    start = next(at for at in range(1, 6) if data[at] < 0x80) + 1
    return base64.b64encode(data[start:]).decode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body, length=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", length or len(data))
        self.send_header("Location", "/echo")
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, status, code, message):
        self.answer(status, {"error_code": code, "message": message})

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        match [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]:
            case ["echo", *_]:
                self.answer(
                    200, f"{self.command} {self.path} {login} {self.headers['X-Test']} {body}".encode()
                )
            case ["port"]:
                self.answer(200, self.client_address[1])
            case ["bytes", status, size]:
                self.answer(int(status), b"x" * int(size))
            case ["cut"]:
                self.answer(200, b"half", length=8)
                self.close_connection = True
            case ["stall"]:
                time.sleep(600)
            case path:
                self.registry(path, body, login)

    def registry(self, path, body, login):
        mode = Path("mode").read_text() if Path("mode").exists() else ""
        match mode, self.command, path:
            case "down", _, _:
                self.refuse(500, 50001, "Error in the backend data store")
            case "portal", _, _:
                self.answer(200, b"<html>Welcome</html>")
            case "login", _, _ if login != "agent:open/sesame":
                self.refuse(401, 401, f"Unauthorized:\n{login}")
            case _, "POST", _ if self.headers["Content-Type"] != "application/vnd.schemaregistry.v1+json":
                self.refuse(415, 415, "Unsupported media type")
            case _, "POST", _ if json.loads(body).get("schemaType") != "PROTOBUF":
                self.refuse(422, 42201, "Invalid schema")
            case "forbidden", "POST", ["subjects", _, "versions"]:
                self.refuse(403, 40301, "User is denied operation Write")
            case "readonly", "POST", ["subjects", _, "versions"]:
                self.refuse(422, 42205, "Subject is in read-only mode")
            case "incompatible", "POST", ["subjects", _, "versions"]:
                self.refuse(409, 409, "Schema is incompatible with an earlier schema")
            case _, "POST", ["subjects", subject, "versions"]:
                subjects[subject] = json.loads(body)["schema"]
                Path(subject).write_text(subjects[subject])
                self.answer(200, {"id": SCHEMA_ID})
            case _, "POST", ["subjects", subject] if subjects.get(subject) == json.loads(body)["schema"]:
                self.answer(
                    200, {"subject": subject, "id": SCHEMA_ID, "version": 1, "schema": subjects[subject]}
                )
            case _, "GET", ["schemas", "ids", number] if number == str(SCHEMA_ID):
                schema = next(iter(subjects.values()))
                schema = serialized(schema) if "format=serialized" in self.path else schema
                self.answer(200, {"schemaType": "PROTOBUF", "schema": schema})
            case _:
                self.refuse(404, 40401, "Subject not found")

    do_GET = do_POST = do_PUT = serve


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 1:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
