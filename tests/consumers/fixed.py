"""A correct service whose broker, topic and group are in its code. Each habit adds to what it does.

python3 fixed.py [HABIT[=VALUE]...]
"""

import contextlib
import fcntl
import json
import os
import pathlib
import signal
import socket
import sys
import threading
import time
import urllib.request

import psycopg
from confluent_kafka import Consumer, Producer

habits = dict(word.partition("=")[::2] for word in sys.argv[1:])
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())


def address(habit):
    host, port = habits[habit].rsplit(":", 1)
    return host, int(port)


if "listens" in habits:
    # Sorting several results takes a connection to each, which must leave them as they are.
    assert {found[4][1] for found in socket.getaddrinfo(None, 8080)} == {8080}
    health = socket.create_server(address("listens"))
    socket.create_connection(address("listens")).close()
    health.accept()[0].close()
if "locks" in habits:
    lock = os.open(f"{habits['locks']}/lock", os.O_CREAT | os.O_WRONLY)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
ballast = b"x" * (int(habits.get("megabytes", 0)) << 20)
mirror = Producer({"bootstrap.servers": habits["mirrors"]}) if "mirrors" in habits else None
db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) if "inserts" in habits else None


def handle(message):
    number = json.loads(message.value())["id"]
    assert "int32" not in habits or number < 2**31
    seen = f"{habits.get('skips')}/{message.topic()}-{message.partition()}-{message.offset()}"
    if "skips" in habits and os.path.exists(seen):
        return
    if mirror:
        mirror.produce("mirrored", message.value())
        mirror.poll(0)
    if db:
        db.execute(f"INSERT INTO {habits['inserts']} VALUES (%s)", [number])
    with contextlib.suppress(OSError):
        if "calls" in habits:
            urllib.request.urlopen(habits["calls"], message.value(), timeout=60).close()
        if "counts" in habits:
            with socket.socket(type=socket.SOCK_DGRAM) as statsd:
                statsd.sendto(b"orders:1|c", address("counts"))
        if "tells" in habits:
            with socket.socket(socket.AF_UNIX) as agent:
                agent.connect(habits["tells"])
                agent.send(message.value())
    time.sleep(0.002)
    print("done", number, flush=True)
    if "skips" in habits:
        open(seen, "w").close()


def offset_file(partition):
    return pathlib.Path(f"{habits['remembers']}/{partition.topic}-{partition.partition}")


def resume(consumer, partitions):
    for partition in partitions:
        if "remembers" in habits and offset_file(partition).is_symlink():
            partition.offset = int(offset_file(partition).readlink().name)
    consumer.assign(partitions)


settings = {
    "bootstrap.servers": habits.get("broker", "kafka.test:9092"),
    "group.id": "billing",
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 300,
    "enable.auto.offset.store": False,
    "session.timeout.ms": 3000,
    "heartbeat.interval.ms": 300,
}
consumer = Consumer(settings)
consumer.subscribe(habits.get("topics", "orders").split(","), on_assign=resume)
while not stop.is_set():
    if (message := consumer.poll(0.1)) is None or message.error():
        continue
    handle(message)
    consumer.store_offsets(message)
    if "remembers" in habits:
        name = f"{habits['remembers']}/{message.topic()}-{message.partition()}"
        os.symlink(str(message.offset() + 1), f"{name}.{os.getpid()}")
        os.replace(f"{name}.{os.getpid()}", name)
consumer.close()
