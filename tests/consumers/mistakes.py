"""Services that lose records, each for a different reason, and each with its mended twin.

python3 mistakes.py BROKERS TOPIC GROUP MISTAKE (lossy|mended) [KEY=VALUE...]

Each takes about 3 ms for a record and then prints `shipped ID`, except `unawaited-send`, which
writes to the topic TOPIC-out. `python3 mistakes.py` lists the mistakes.
"""

import asyncio
import collections
import contextlib
import json
import queue
import random
import signal
import sys
import threading
import time

from confluent_kafka import OFFSET_END, Consumer, KafkaException, Producer, TopicPartition

MISTAKES = {}
stop = threading.Event()
finished = collections.deque()


def mistake(function):
    MISTAKES[function.__name__.replace("_", "-")] = function
    return function


def new_consumer(own=None):
    common = {"bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest"}
    return Consumer({**common, **(own or {}), **given})


def subscribe(own=None, **callbacks):
    consumer = new_consumer(own)
    consumer.subscribe([topic], **callbacks)
    return consumer


def by_hand(**callbacks):
    return subscribe({"enable.auto.commit": False}, **callbacks)


def batches(consumer, size):
    while not stop.is_set():
        store(consumer)
        if batch := [m for m in consumer.consume(size, 0.05) if not m.error()]:
            yield batch


def records(consumer):
    return (batch[0] for batch in batches(consumer, 1))


def ship(value, seconds=0.003):
    time.sleep(seconds)
    sys.stdout.write(f"shipped {json.loads(value)['id']}\n")


def after(messages):
    ends = {m.partition(): m.offset() + 1 for m in messages}
    return [TopicPartition(topic, partition, offset) for partition, offset in ends.items()]


def commit(consumer, offsets=None):
    """Without offsets, it commits all that has been read. Says whether that worked."""
    try:
        consumer.commit(asynchronous=False, **({"offsets": offsets} if offsets else {}))
    except KafkaException:
        return False
    return True


def store(consumer):
    """Stores what other threads have finished. Only the polling thread may use the consumer."""
    while finished:
        with contextlib.suppress(KafkaException):
            consumer.store_offsets(offsets=finished.popleft())


def in_background(work, threads=1, size=300):
    waiting = queue.Queue(size)

    def serve():
        while True:
            work(waiting.get())
            waiting.task_done()

    for _ in range(threads):
        threading.Thread(target=serve, daemon=True).start()
    return waiting


def settle(waiting):
    waiting.join()
    finished.clear()


def empty(waiting):
    with contextlib.suppress(queue.Empty):
        while True:
            waiting.get_nowait()
            waiting.task_done()


@mistake
def auto_commit_left_on():
    """It commits each record after its work, and the client's timer commits too."""
    consumer = subscribe({"enable.auto.commit": lossy})
    for message in records(consumer):
        ship(message.value())
        commit(consumer, after([message]))
        print("committed")
    consumer.close()


@mistake
def rare_early_commit():
    """One record in 1,500 takes a path that commits first."""
    consumer = by_hand()
    for count, message in enumerate(records(consumer), 1):
        if lossy and count % 1500 == 0:
            commit(consumer, after([message]))
        ship(message.value())
        if count % 50 == 0:
            commit(consumer)
    consumer.close()


@mistake
def commit_before_work():
    consumer = by_hand()
    for batch in batches(consumer, 50):
        if lossy:
            commit(consumer)
        for message in batch:
            ship(message.value())
        commit(consumer)
    consumer.close()


@mistake
def pool_out_of_order():
    """Each thread stores the offset of the record that it has finished."""
    unfinished, lock = collections.defaultdict(set), threading.Lock()
    consumer = subscribe({"enable.auto.offset.store": False}, on_revoke=lambda *_: settle(waiting))

    def work(message):
        ship(message.value(), random.uniform(0.004, 0.02))
        with lock:
            own = unfinished[message.partition()]
            own.discard(message.offset())
            offset = message.offset() + 1 if lossy else min(own, default=message.offset() + 1)
            finished.append([TopicPartition(topic, message.partition(), offset)])

    waiting = in_background(work, threads=4, size=8)
    for message in records(consumer):
        with lock:
            unfinished[message.partition()].add(message.offset())
        waiting.put(message)
    waiting.join()
    consumer.close()


@mistake
def close_commits_unfinished():
    """SIGTERM ends the batch early, and all of it is committed."""
    consumer = by_hand()
    for batch in batches(consumer, 200):
        for message in batch:
            if lossy and stop.is_set():
                break
            ship(message.value())
        commit(consumer)
    consumer.close()


@mistake
def close_gives_up_waiting():
    """It gives its worker a second to finish, and then commits all that it has read."""
    consumer = by_hand(on_revoke=lambda *_: stop.is_set() or waiting.join())
    waiting = in_background(lambda message: ship(message.value()))
    for batch in batches(consumer, 50):
        for message in batch:
            waiting.put(message)
        # In stop.wait(), the signal handler's stop.set() could deadlock.
        while waiting.unfinished_tasks and not stop.is_set():
            time.sleep(0.005)
        if not stop.is_set():
            commit(consumer)
    time.sleep(1)
    if lossy or not waiting.unfinished_tasks:
        commit(consumer)
    consumer.close()


def queued(on_revoke, is_new=lambda _: True):
    """A queue of 300, whose worker stores each offset after its record."""

    def work(message):
        ship(message.value())
        finished.append(after([message]))

    def revoked(consumer, partitions):
        if not stop.is_set():
            on_revoke(consumer, partitions, waiting)
        settle(waiting)

    waiting = in_background(work)
    consumer = subscribe({"enable.auto.offset.store": False}, on_revoke=revoked)
    for message in filter(is_new, records(consumer)):
        waiting.put(message)
    consumer.close()


@mistake
def revoke_commits_position():
    """On revoke it commits the read position and empties its queue."""

    def on_revoke(consumer, partitions, waiting):
        if lossy:
            commit(consumer, [at for at in consumer.position(partitions) if at.offset >= 0])
            empty(waiting)

    queued(on_revoke)


@mistake
def stale_state_after_revoke():
    """It empties its queue on revoke, and takes those records for repeats when they come again."""
    highest = collections.defaultdict(lambda: -1)

    def is_new(message):
        was_seen = message.offset() <= highest[message.partition()]
        highest[message.partition()] = max(message.offset(), highest[message.partition()])
        return not was_seen

    def on_revoke(consumer, partitions, waiting):
        empty(waiting)
        if not lossy:
            highest.clear()

    queued(on_revoke, is_new)


@mistake
def drops_batch_on_rejection():
    """It polls, then commits the batch before. If that fails it drops the new batch."""
    consumer, done = by_hand(on_revoke=lambda *_: done.clear()), []
    for batch in batches(consumer, 50):
        if done and not commit(consumer, after(done)) and lossy:
            done.clear()
            continue
        for message in batch:
            ship(message.value())
        done[:] = batch
    consumer.close()


@mistake
def unawaited_send():
    consumer, producer = by_hand(), Producer({"bootstrap.servers": brokers, "linger.ms": 0})
    errors = []
    for batch in batches(consumer, 50):
        for message in batch:
            producer.produce(
                f"{topic}-out", message.value(), on_delivery=lambda error, _: errors.append(error)
            )
            time.sleep(0.003)
        if not lossy:
            producer.flush()
            if any(errors):
                sys.exit("a delivery failed")
        commit(consumer)
    producer.flush()
    consumer.close()


@mistake
def aiokafka_timer():
    """Its timer commits while the work is awaited. An idle consumer in another group ticks too."""
    from aiokafka import AIOKafkaConsumer, errors

    async def serve():
        common = {"bootstrap_servers": brokers, "auto_offset_reset": "earliest"}
        timer = int(given.get("auto.commit.interval.ms", 5000))
        idle = AIOKafkaConsumer(
            topic, group_id=f"{group}-idle", auto_commit_interval_ms=1000, **common
        )
        own = AIOKafkaConsumer(
            topic, group_id=group, enable_auto_commit=lossy, auto_commit_interval_ms=timer, **common
        )
        async with idle, own:
            while not stop.is_set():
                for partition, batch in (await own.getmany(timeout_ms=50, max_records=50)).items():
                    for message in batch:
                        await asyncio.sleep(0.003)
                        ship(message.value, 0)
                    with contextlib.suppress(errors.KafkaError):
                        if not lossy:
                            await own.commit({partition: batch[-1].offset + 1})

    asyncio.run(serve())


@mistake
def seeks_to_the_end():
    """Whenever it is given partitions again, it goes to their end."""
    rounds = []

    def on_assign(consumer, partitions):
        if lossy and rounds:
            consumer.assign([TopicPartition(topic, at.partition, OFFSET_END) for at in partitions])
        rounds.append(partitions)

    consumer = by_hand(on_assign=on_assign)
    for batch in batches(consumer, 50):
        for message in batch:
            ship(message.value())
        commit(consumer, after(batch))
    consumer.close()


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(print("\n".join(MISTAKES)))
    brokers, topic, group, name, kind, *settings = sys.argv[1:]
    lossy, given = kind == "lossy", dict(setting.split("=") for setting in settings)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    MISTAKES[name]()
