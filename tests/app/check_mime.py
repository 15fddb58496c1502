"""check_mime.py EVENTS: checks every MIME value in what `notestream tail` printed.

Each must parse without defects, hold all of its item's text, and have a part for each cid: image.
Prints how many values it checked, and fails with a line for each fault.
"""

import email
import email.policy
import json
import sys
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.pieces = []
        self.images = []
        self.feed(html)
        self.close()

    def handle_data(self, data):
        self.pieces.append(data)

    def handle_starttag(self, tag, attrs):
        source = dict(attrs).get("src") or ""
        if tag == "img" and source.startswith("cid:"):
            self.images.append(f"<{source[4:]}>")


def visible(text):
    return "".join(c for c in text if c > " " and not c.isspace())


def faults(text, mime):
    parts = list(email.message_from_bytes(mime.encode(), policy=email.policy.default).walk())
    ids = {part["content-id"] for part in parts}
    shown = []
    for part in parts:
        part.get_payload(decode=True)  # Finds faults of the transfer encoding.
        yield from map(repr, part.defects)
        for value in part.values():
            yield from map(repr, value.defects)
        if part.get_content_type() == "text/html":
            page = Page(part.get_content())
            shown += page.pieces
            yield from (f"no part for {image}" for image in page.images if image not in ids)
        elif part.get_content_maintype() == "text":
            shown.append(part.get_content())
    # Labels and titles may come between the lines' characters.
    rest = iter(visible("".join(shown)))
    for line in text.split("\n"):
        if not all(c in rest for c in visible(line)):
            yield f"lacks {line[:60]!r}"
            return


def main():
    count = 0
    failed = False
    with open(sys.argv[1], encoding="utf-8") as events:
        for line in events:
            document = json.loads(line).get("document", {})
            for item in document.get("items", []):
                if item.get("type") != "RICH_TEXT":
                    continue
                count += "mime" in item
                for fault in faults(item["texts"][0], item.get("mime", "")):
                    print(document["unid"], item["name"], fault, file=sys.stderr)
                    failed = True
    print(count)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
