#!/usr/bin/env python3
"""Prints each change in a source's topic, from the beginning until it is interrupted.

pip install -r requirements.txt
protoc -I /usr/local/include --python_out=. notestream/v1/change.proto
python3 consumer.py BROKERS NAME GROUP
"""

import contextlib
import sys

from confluent_kafka import Consumer, KafkaException
from notestream.v1 import change_pb2

CHANGES = (change_pb2.CREATE, change_pb2.UPDATE, change_pb2.DELETE)


def unframe(value: bytes) -> bytes:
    """With a Schema Registry, a value begins with a zero, four bytes of schema ID, and another zero."""
    return value[6:] if value[0] == 0 else value


def main(brokers: str, name: str, group: str) -> None:
    settings = {"bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest"}
    with Consumer({**settings, "enable.auto.offset.store": False}) as consumer:
        consumer.subscribe([f"notestream.{name}"])
        while True:
            record = consumer.poll(1)
            if record is None:
                continue
            if record.error():
                raise KafkaException(record.error())
            if value := record.value():  # A tombstone has none.
                event = change_pb2.Event.FromString(unframe(value))
                if event.format != 1:
                    sys.exit(f"cannot read an event of format {event.format}")
                if event.operation in CHANGES:
                    operation, document = change_pb2.Operation.Name(event.operation), event.document
                    print(event.version, operation, document.unid, document.place.form, flush=True)
            # Only now, so that a crash repeats an event and never skips one.
            consumer.store_offsets(record)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with contextlib.suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
