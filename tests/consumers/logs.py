"""A correct service that logs each order, with a habit that could be mistaken for loss.

python3 logs.py BROKERS TOPIC GROUP HABIT [KEY=VALUE...]

plain            none
buffer, timer    its output is buffered, and flushed when full or on a timer
memory           it logs through MemoryHandler(100)
queue            a thread writes its lines
paced-queue      the same, and no faster than they are made, so that the queue does not show
filter, twice    some records have no line, or each has two
second-group     another consumer counts the topic in another group, and commits first
second-topic     it subscribes to another topic too
deaf             it ignores SIGTERM
exits            it exits when a commit fails
outbox           it commits once a record is in a file, and works from that file

`greedy` is not correct. It takes a whole fetch at once, and a timer commits all of it.
"""

import json
import logging.handlers
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

from confluent_kafka import Consumer

brokers, topic, group, kind, *settings = sys.argv[1:]
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: kind == "deaf" or stop.set())

out = os.fdopen(1, "wb", buffering=8192 if kind in ("buffer", "timer") else 0)
database = os.open(os.devnull, os.O_WRONLY)
lines = queue.Queue()
memory = logging.handlers.MemoryHandler(100, target=logging.StreamHandler())
outbox = Path(f"{group}.outbox")


def flush_on_a_timer():
    while not stop.wait(0.3):
        out.flush()


def write_from_the_queue():
    while True:
        out.write(lines.get())
        lines.task_done()
        time.sleep(0.0019 if kind == "paced-queue" else 0)


def count_in_another_group():
    own = {"group.id": f"{group}-count", "auto.commit.interval.ms": 100}
    counter = Consumer({"bootstrap.servers": brokers, **own})
    counter.subscribe([topic])
    while not stop.is_set():
        counter.consume(500, 0.1)
    counter.close()


def handle(value, offset):
    time.sleep({"queue": 0.0005, "filter": 0}.get(kind, 0.002))
    os.write(database, value)
    line = f"\033[32mINFO\033[0m processed order {json.loads(value)['id']}\n".encode()
    if kind in ("queue", "paced-queue"):
        lines.put(line)
    elif kind == "memory":
        memory.handle(logging.makeLogRecord({"msg": line.decode().strip(), "levelno": 20}))
    elif kind != "filter" or offset % 10 != 5:
        out.write(2 * line if kind == "twice" else line)


def empty_the_outbox():
    for value in json.loads(outbox.read_text()) if outbox.exists() else []:
        handle(value.encode(), 0)
    outbox.unlink(missing_ok=True)


threading.Thread(target=write_from_the_queue, daemon=True).start()
if kind == "timer":
    threading.Thread(target=flush_on_a_timer).start()
if kind == "second-group":
    threading.Thread(target=count_in_another_group).start()

consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": group,
        "auto.commit.interval.ms": 500,
        "enable.auto.commit": kind not in ("exits", "outbox"),
        "enable.auto.offset.store": kind in ("greedy", "exits", "outbox"),
        **dict(setting.split("=") for setting in settings),
    }
)
consumer.subscribe([topic, "refunds"] if kind == "second-topic" else [topic])
empty_the_outbox()
while not stop.is_set():
    size = {"greedy": 500, "exits": 50, "outbox": 50}.get(kind, 1)
    messages = [message for message in consumer.consume(size, 0.1) if not message.error()]
    if kind == "outbox" and messages:
        written = outbox.with_suffix(".new")
        written.write_text(json.dumps([message.value().decode() for message in messages]))
        written.replace(outbox)
        consumer.commit(asynchronous=False)
        empty_the_outbox()
        continue
    for message in messages:
        handle(message.value(), message.offset())
        if kind not in ("greedy", "exits"):
            consumer.store_offsets(message)
    if kind == "exits" and messages:
        consumer.commit(asynchronous=False)
lines.join()
memory.flush()
out.flush()
consumer.close()
