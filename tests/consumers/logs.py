"""A correct service that logs each order, in ways that could be mistaken for loss.

python3 logs.py BROKERS TOPIC GROUP (plain|buffer|timer|queue|filter|twice|greedy) [KEY=VALUE...]

`greedy` is the exception. It takes a whole fetch at once, and a timer commits all of it.
"""

import json
import os
import queue
import signal
import sys
import threading
import time

from confluent_kafka import Consumer

brokers, topic, group, kind, *settings = sys.argv[1:]
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

out = os.fdopen(1, "wb", buffering=8192 if kind in ("buffer", "timer") else 0)
database = os.open(os.devnull, os.O_WRONLY)
lines = queue.Queue()


def flush_on_a_timer():
    while not stop.wait(0.3):
        out.flush()


def write_from_the_queue():
    while True:
        out.write(lines.get())
        lines.task_done()


threading.Thread(target=write_from_the_queue, daemon=True).start()
if kind == "timer":
    threading.Thread(target=flush_on_a_timer).start()

consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": group,
        "auto.commit.interval.ms": 500,
        "enable.auto.offset.store": kind == "greedy",
        **dict(setting.split("=") for setting in settings),
    }
)
consumer.subscribe([topic])
while not stop.is_set():
    for message in consumer.consume(500 if kind == "greedy" else 1, 0.1):
        if message.error():
            continue
        order = json.loads(message.value())
        time.sleep({"queue": 0.0005, "filter": 0}.get(kind, 0.002))
        os.write(database, message.value())
        line = f"\033[32mINFO\033[0m processed order {order['id']}\n".encode()
        if kind == "queue":
            lines.put(line)
        elif kind != "filter" or message.offset() % 10 != 5:
            out.write(2 * line if kind == "twice" else line)
        if kind != "greedy":
            consumer.store_offsets(message)
lines.join()
out.flush()
consumer.close()
