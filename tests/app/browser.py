"""browser.py URL EXPRESSION...: opens URL in headless Chromium, and prints a line for each JavaScript
expression in turn, once its value is truthy. Fails on an exception or a breach of the page's policy."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]


class Page:
    """One tab, through the DevTools protocol: JSON messages that each end in a zero byte."""

    def __init__(self, process):
        self.process, self.unread, self.session = process, b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Log.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += self.process.stdout.read(1 << 16) or sys.exit("Chromium has ended")
            text, self.unread = self.unread.split(b"\0", 1)
            answer = json.loads(text)
            if "id" in answer:
                return answer.get("result", {})
            breach = answer["params"].get("entry", {}).get("source") == "security"
            if breach or answer["method"] in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening"):
                sys.exit(text.decode())

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
            if value := answer.get("result", {}).get("value"):
                return value
            time.sleep(0.1)
        sys.exit(f"never true: {expression}: {answer}")


@contextmanager
def browse(url):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium talks on descriptors 3 and 4, and ends when they close.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            page = Page(process)
            page.call("Page.enable")
            page.call("Page.navigate", url=url)
            yield page


if __name__ == "__main__":
    with browse(sys.argv[1]) as tab:
        for step in sys.argv[2:]:
            print(tab.wait_for(step), flush=True)
