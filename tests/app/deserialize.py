"""deserialize.py BROKERS TOPIC REGISTRY: each value's operation, by confluent-kafka's own deserializer."""

import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from notestream.v1 import change_pb2

brokers, topic, registry = sys.argv[1:]
deserialize = ProtobufDeserializer(change_pb2.Event, {}, SchemaRegistryClient({"url": registry}))
with Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.partition.eof": True}) as consumer:
    unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    while unread:
        record = consumer.poll(30)
        if record.error():
            assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
            unread.discard(record.partition())
        elif event := deserialize(record.value(), SerializationContext(topic, MessageField.VALUE)):
            print(event.version, change_pb2.Operation.Name(event.operation), event.document.unid)
