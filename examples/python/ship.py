"""Sends each order to an HTTP API. It tries three times, or for ever with `forever`."""

import itertools
import json
import signal
import socket
import sys
import threading
import time
import urllib.request

from confluent_kafka import Consumer

KAFKA = "kafka.test:9092"
API = "http://shipping.test:8080/shipments"
HEALTH_PORT = 8081

health = socket.create_server(("127.0.0.1", HEALTH_PORT))
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())


def ship(value: bytes) -> None:
    try:
        order = json.loads(value)
    except ValueError:
        print("skipping a record that is not JSON")
        return
    for _ in itertools.count() if "forever" in sys.argv else range(3):
        try:
            urllib.request.urlopen(API, json.dumps(order).encode(), timeout=10).close()
            return
        except OSError as error:
            print("could not ship order", order["id"], error)
            time.sleep(1)


consumer = Consumer(
    {
        "bootstrap.servers": KAFKA,
        "group.id": "shipping",
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
    }
)
consumer.subscribe(["orders"])
while not stop.is_set():
    message = consumer.poll(0.1)
    if message is None or message.error():
        continue
    ship(message.value() or b"")
    consumer.store_offsets(message)
consumer.close()
