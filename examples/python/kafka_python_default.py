"""kafka-python on its defaults."""

import json
import os
import signal
import threading
import time

from kafka import KafkaConsumer

stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

consumer = KafkaConsumer(
    os.environ["KAFKA_TOPIC"],
    bootstrap_servers=os.environ["KAFKA_BROKERS"],
    group_id=os.environ["KAFKA_GROUP"],
)
while not stop.is_set():
    # A timeout that is shorter than joining the group can leave the client stuck.
    for messages in consumer.poll(timeout_ms=1000).values():
        for message in messages:
            order = json.loads(message.value)
            time.sleep(0.002)  # The work.
            print("processed order", order["id"])
consumer.close()
