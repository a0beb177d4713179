"""Print the place and origin of each record that librdkafka reads from a topic, with read_committed and nothing dropped.

Usage: read_committed.py BROKERS TOPIC
"""

import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

PATIENCE = 180


def main(brokers: str, topic: str) -> None:
    consumer = Consumer({
        "bootstrap.servers": brokers, "group.id": "reader", "enable.auto.commit": False,
        "isolation.level": "read_committed", "enable.partition.eof": True,
    })  # fmt: skip
    unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
    while unread:
        if (m := consumer.poll(PATIENCE)) is None:
            raise TimeoutError(f"partitions {unread} of {topic} do not end")
        if (error := m.error()) is None:
            print(f"{topic}/{m.partition()}/{m.offset()}", str(dict(m.headers() or [])["otstream-origin"] or b"", "utf-8"))  # type: ignore[arg-type]
        elif error.code() == KafkaError._PARTITION_EOF:
            unread.discard(m.partition() or 0)
        else:
            raise KafkaException(error)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
