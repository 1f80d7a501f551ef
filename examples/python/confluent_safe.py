"""confluent-kafka, marking each record for commit only after the work."""

import json
import os
import signal
import threading
import time

from confluent_kafka import Consumer

stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

consumer = Consumer(
    {
        "bootstrap.servers": os.environ["KAFKA_BROKERS"],
        "group.id": os.environ["KAFKA_GROUP"],
        "enable.auto.offset.store": False,
    }
)
consumer.subscribe([os.environ["KAFKA_TOPIC"]])
while not stop.is_set():
    message = consumer.poll(0.1)
    if message is None or message.error():
        continue
    order = json.loads(message.value() or b"")
    time.sleep(0.002)  # The work.
    print("processed order", order["id"])
    consumer.store_offsets(message)
consumer.close()
