"""Consumers for `commitbench verify` to judge. Each reports only `handled` lines.

python3 kinds.py KIND [PROPERTY=VALUE ...]
"""

import os
import queue
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

stop = threading.Event()
report = os.open(os.environ["COMMITBENCH_REPORT"], os.O_WRONLY)


def subscribe(settings: dict[str, str]) -> Consumer:
    """The client's defaults, but for a short session."""
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["COMMITBENCH_BOOTSTRAP_SERVERS"],
            "group.id": os.environ["COMMITBENCH_GROUP"],
            "auto.offset.reset": "earliest",
            "session.timeout.ms": "3000",
            "heartbeat.interval.ms": "300",
            **settings,
            **dict(word.split("=", 1) for word in sys.argv[2:]),
        }
    )
    consumer.subscribe([os.environ["COMMITBENCH_TOPIC"]])
    return consumer


def records(consumer: Consumer) -> Iterator[Message]:
    while not stop.is_set():
        if (message := consumer.poll(0.1)) is not None and not message.error():
            yield message
    consumer.close()


def handle(message: Message, seconds: float = 0.002) -> None:
    time.sleep(seconds)
    os.write(report, b"handled %s\n" % (message.key() or b""))


def start_pool(threads: int, work: Callable[[Message], None]) -> "queue.Queue[Message]":
    """Its threads die with the process, and drop what they have."""
    waiting: queue.Queue[Message] = queue.Queue(64)

    def serve() -> None:
        while True:
            work(waiting.get())

    for _ in range(threads):
        threading.Thread(target=serve, daemon=True).start()
    return waiting


def auto() -> None:
    """Lossy: the client stores each offset before the handler runs."""
    for message in records(subscribe({})):
        handle(message)


def hand_off() -> None:
    """Lossy: a record is marked as done once it is in the queue."""
    consumer = subscribe({"enable.auto.offset.store": "false"})
    waiting = start_pool(1, handle)
    for message in records(consumer):
        waiting.put(message)
        consumer.store_offsets(message)
    while not waiting.empty():
        time.sleep(0.01)
    time.sleep(0.1)


def commit_first() -> None:
    """At most once."""
    consumer = subscribe({"enable.auto.commit": "false"})
    for message in records(consumer):
        while not committed(consumer, message):
            time.sleep(0.01)
        handle(message)


def committed(consumer: Consumer, message: Message) -> bool:
    try:
        consumer.commit(message=message, asynchronous=False)
    except KafkaException:
        return False
    return True


def store_after_handle() -> None:
    """At least once."""
    consumer = subscribe({"enable.auto.offset.store": "false"})
    for message in records(consumer):
        handle(message)
        consumer.store_offsets(message)


def watermark() -> None:
    """At least once: it marks only up to the oldest unfinished record."""
    consumer = subscribe({"enable.auto.offset.store": "false"})
    unfinished: set[tuple[int, int]] = set()

    def place(message: Message) -> tuple[int, int]:
        return message.partition() or 0, message.offset() or 0

    def work(message: Message) -> None:
        handle(message, random.uniform(0.001, 0.015))
        unfinished.discard(place(message))

    waiting = start_pool(4, work)
    for message in records(consumer):
        partition = place(message)[0]
        unfinished.add(place(message))
        oldest = min(offset for owner, offset in unfinished.copy() if owner == partition)
        waiting.put(message)
        consumer.store_offsets(offsets=[TopicPartition(message.topic() or "", partition, oldest)])


def never_commits() -> None:
    for message in records(subscribe({"enable.auto.commit": "false"})):
        handle(message)


def never_reports() -> None:
    for _ in records(subscribe({})):
        pass


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    globals()[sys.argv[1].replace("-", "_")]()
