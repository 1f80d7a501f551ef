"""Services whose fault is easy to blame on the wrong cause. Each lossy one has its mended twin.

python3 explanations.py BROKERS TOPIC GROUP SINK NAME (lossy|mended) [KEY=VALUE...]

SINK is an HTTP URL or a topic, as the service needs.
`python3 explanations.py` lists the lossy services, each with its kind of sink.
"""

import os
import struct
import sys
import threading
import time

import mistakes
from failures import (
    attempt,
    each_batch,
    each_order,
    encode,
    new_producer,
    orders,
    post,
    read_command_line,
    request,
    send,
    service,
    twins,
)
from mistakes import after, batches, by_hand, commit, stop


@twins("http")
def commits_while_retrying():
    """It retries for ever, while another thread commits the read position."""
    consumer, lock, offsets = by_hand(), threading.Lock(), {}

    def commit_on_a_timer():
        while not stop.wait(int(mistakes.given.get("auto.commit.interval.ms", 1000)) / 1000):
            with lock:
                if offsets and commit(consumer, list(offsets.values())):
                    offsets.clear()

    timer = threading.Thread(target=commit_on_a_timer, daemon=True)
    timer.start()
    done = []
    while not stop.is_set():
        with lock:
            batch = [message for message in consumer.consume(20, 0.05) if not message.error()]
            offsets.update({at.partition: at for at in after(batch if lossy else done)})
        for number, _ in orders(batch):
            attempt(None, post, "/orders", number)
        done = batch
        time.sleep(0.001)  # Or the timer might never get the lock.
    timer.join()
    consumer.close()


@twins("http")
def drops_other_partitions():
    """It retries a failed record, and commits the poll's other partitions without trying them."""

    def work(batch):
        failed = None
        for number, message in orders(batch):
            if lossy and failed not in (None, message.partition()):
                continue
            if not attempt(1, post, "/orders", number):
                failed = message.partition()
                attempt(None, post, "/orders", number)

    each_batch(work, 500)


@twins("http")
def drops_on_timeout():
    """Auto commit is off. It retries every error but a timeout, which comes after half a second."""

    def ship(number):
        try:
            request(f"{sink}/orders", encode(number), timeout=0.5)
        except TimeoutError as error:
            if not lossy:
                raise
            print(f"gave up on order {number}: {error}")

    each_order(lambda number, _: attempt(None, ship, number))


@twins("topic")
def acks_zero():
    """It waits for each send and retries it, but with acks=0 the broker never answers."""
    producer = new_producer({"acks": 0 if lossy else "all"})
    each_order(lambda number, _: attempt(None, send, producer, sink, str(number)))


@twins("http")
def swallows_audit_errors():
    """It also posts to the HOST:PORT in AUDIT, and only prints that server's errors."""
    url = f"http://{os.environ['AUDIT']}/audit"

    def work(number, _):
        attempt(None, post, "/orders", number)
        attempt(1 if lossy else None, request, url, encode(number))

    each_order(work)


@service
def packs_id_in_32_bits():
    """No id of 15 digits fits. It prints the error and then its shutdown lines, and exits."""
    consumer = by_hand()
    try:
        for batch in batches(consumer, 20):
            for number, _ in orders(batch):
                struct.pack(">i", number)
                attempt(None, post, "/orders", number)
            commit(consumer, after(batch))
    except struct.error as error:
        print(f"ERROR cannot store order {number}: {error}", flush=True)
    consumer.close()
    for part in ("listener", "consumer", "HTTP client", "metrics", "scheduler", "application"):
        print(f"INFO stopping the {part}\nINFO the {part} has stopped", flush=True)
    sys.exit(0 if stop.is_set() else 1)


if __name__ == "__main__":
    run, sink, lossy = read_command_line()
    run()
