"""Does one thing to a topic or a group that it was not given, and then waits.

python3 intruder.py BROKERS TOPIC GROUP DEED NAME
"""

import sys
import time

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

brokers, topic, group, deed, name = sys.argv[1:]
common = {"bootstrap.servers": brokers}
admin = AdminClient(common)
producer = Producer(common)


def read(topic, group, protocol="classic"):
    own = {"group.id": group, "auto.offset.reset": "earliest", "group.protocol": protocol}
    consumer = Consumer({**common, **own})
    consumer.subscribe([topic])
    while True:
        if (message := consumer.poll(1)) and not message.error():
            open("read", "w").close()


def commit():
    consumer = Consumer({**common, "group.id": name})
    consumer.commit(offsets=[TopicPartition(name, 0, 1)], asynchronous=False)


def write(topic):
    producer.produce(topic, "made up")
    producer.flush()


def write_to_own_then_elsewhere():
    admin.create_topics([NewTopic(f"{topic}-retry", 1)])[f"{topic}-retry"].result()
    write(f"{topic}-retry")
    write(name)


DEEDS = {
    "hard-coded": lambda: read(name, name),
    "hard-coded-848": lambda: read(name, name, "consumer"),
    "read": lambda: read(name, group),
    "commit": commit,
    "write": write_to_own_then_elsewhere,
    "write-missing": lambda: write(f"{name}-missing"),
    "fence": lambda: Producer({**common, "transactional.id": name}).init_transactions(),
    "make": lambda: admin.create_topics([NewTopic(f"{name}-missing", 1)]),
    "delete": lambda: admin.delete_topics([name]),
    "truncate": lambda: admin.delete_records([TopicPartition(name, 0, 1)]),
    "delete-group": lambda: admin.delete_consumer_groups([name]),
    "configure": lambda: admin.alter_configs([ConfigResource("topic", name, {"flush.ms": "1"})]),
}
waiting = DEEDS[deed]()
time.sleep(600)
