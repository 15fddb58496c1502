"""An OIDC token endpoint that gives unsigned JWTs. Prints its URL, then a line for each token.

Usage: token_endpoint.py CLIENT SECRET LIFE_IN_SECONDS
"""

import base64
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

client, secret, life = sys.argv[1:]


def encode(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        login = base64.b64encode(f"{client}:{secret}".encode()).decode()
        status, answer = 401, {"error": "invalid_client"}
        if self.headers["Authorization"] == f"Basic {login}":
            claims = {"sub": client, "exp": int(time.time()) + int(life)}
            token = f"{encode({'alg': 'none'})}.{encode(claims)}."
            status, answer = 200, {"access_token": token}
            print("issued", flush=True)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/token", flush=True)
server.serve_forever()
