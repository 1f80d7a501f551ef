"""Sends each order to an HTTP API. It tries three times, or for ever with RETRY=forever."""

import itertools
import json
import os
import signal
import threading
import time
import urllib.request

from confluent_kafka import Consumer

stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())


def ship(value: bytes) -> None:
    try:
        order = json.loads(value)
    except ValueError:
        print("skipping a record that is not JSON")
        return
    for _ in itertools.count() if os.environ.get("RETRY") == "forever" else range(3):
        try:
            url = f"{os.environ['SHIPPING_URL']}/shipments"
            urllib.request.urlopen(url, json.dumps(order).encode(), timeout=10).close()
            return
        except OSError as error:
            print("could not ship order", order["id"], error)
            time.sleep(1)


consumer = Consumer(
    {
        "bootstrap.servers": os.environ["KAFKA_BROKERS"],
        "group.id": os.environ["KAFKA_GROUP"],
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
    }
)
consumer.subscribe([os.environ["KAFKA_TOPIC"]])
while not stop.is_set():
    message = consumer.poll(0.1)
    if message is None or message.error():
        continue
    ship(message.value() or b"")
    consumer.store_offsets(message)
consumer.close()
