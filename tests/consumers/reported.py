"""Services that lose records as a public bug report describes. Each has its mended twin.

python3 reported.py BROKERS TOPIC GROUP SINK NAME (lossy|mended) [KEY=VALUE...]

SINK is a PostgreSQL or HTTP URL, Redis's HOST:PORT or a topic, as the service needs.
`python3 reported.py` lists the lossy services, each with its kind of sink.
"""

import collections
import concurrent.futures
import contextlib
import functools
import sys
import time

import failures
import mistakes
from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition
from failures import (
    attempt,
    each_batch,
    encode,
    new_producer,
    order,
    post,
    read_command_line,
    send,
    twins,
    with_table,
)
from mistakes import after, batches, by_hand, commit, finished, in_background, stop, subscribe

BY_HAND = {"enable.auto.commit": False}
EACH_SECOND = {"auto.commit.interval.ms": 1000}


def handle(work, *messages):
    """Does the work for each record. It skips one that cannot be parsed."""
    for message in messages:
        try:
            number = order(message)
        except (ValueError, TypeError, KeyError):
            continue
        work(number)


def surely(work):
    return functools.partial(attempt, None, work)


def call_api(number):
    post("/orders", number)


@functools.cache
def connection(opener):
    return opener()


def insert(number):
    try:
        db = connection(with_table)
        db.execute(f"INSERT INTO {failures.table} (id) VALUES (%s)", [number])
        db.commit()
    except Exception:
        connection.cache_clear()
        raise


def new_redis():
    import redis

    host, port = sink.rsplit(":", 1)
    return redis.Redis(host, int(port), socket_timeout=60)


def push(number):
    connection(new_redis).rpush(mistakes.topic, number)


def forward(number):
    send(connection(new_producer), sink, encode(number))


def at(offsets):
    return [TopicPartition(mistakes.topic, *one) for one in offsets.items()]


def committed(consumer, partitions):
    """The group's offset for each partition, negative if it has none."""
    while partitions:
        with contextlib.suppress(KafkaException):
            found = consumer.committed(partitions, 5)
            if not any(one.error for one in found):
                return {one.partition: one.offset for one in found}
        time.sleep(0.1)
    return {}


def read_ahead(consumer, waiting):
    """Tops the buffer up to 100 records, and yields each one that it adds."""
    while len(waiting) < 100:
        message = consumer.poll(0 if waiting else 0.05)
        if message is None or message.error():
            return
        waiting.append(message)
        yield message


def take(waiting):
    return [waiting.popleft() for _ in range(min(10, len(waiting)))]


@twins("http")
def rejoins_at_the_end():
    """It never commits, so once an outage outlasts its session it rejoins at the end of the log.
    confluentinc/librdkafka#1076"""
    consumer = subscribe({**BY_HAND, "auto.offset.reset": "latest" if lossy else "earliest"})
    for batch in batches(consumer, 20):
        handle(surely(call_api), *batch)
        if not lossy:
            commit(consumer, after(batch))
    consumer.close()


@twins("redis")
def offset_behind_retention():
    """When retention has passed its committed offset, the next assignment jumps to the end, over
    records that are still there. eclipse-hono/hono#2903"""

    def assigned(consumer, partitions):
        offsets = committed(consumer, partitions)
        consumer.assign(at({p: OFFSET_BEGINNING if o < 0 else o for p, o in offsets.items()}))

    reset = {"auto.offset.reset": "latest" if lossy else "earliest"}
    consumer = subscribe({**BY_HAND, **reset}, on_assign=assigned)
    each_batch(lambda batch: handle(surely(push), *batch), consumer=consumer)


@twins("sql")
def commits_what_is_queued():
    """Auto-commit covers records that still wait in a queue in memory, and a crash takes them.
    odpi/egeria#863"""

    def work(message):
        handle(surely(insert), message)
        if not lossy:
            finished.append(after([message]))

    consumer = subscribe({**EACH_SECOND, "enable.auto.offset.store": lossy})
    waiting = in_background(work)
    for batch in batches(consumer, 20):
        for message in batch:
            waiting.put(message)
    waiting.join()
    mistakes.store(consumer)
    consumer.close()


@twins("topic")
def error_drops_rest_of_batch():
    """An error in the handler, such as a commit refused during a rebalance, ends the batch, and
    reading goes on after its last record. oleksiyk/kafka#127"""

    def handler(batch):
        for message in batch:
            handle(forward if lossy else surely(forward), message)
            if not commit(consumer, after([message])) and lossy:
                raise OSError("the commit was refused")

    # As in the report, a partition that stays with this member keeps its position.
    consumer = subscribe({**BY_HAND, "partition.assignment.strategy": "cooperative-sticky"})
    for batch in batches(consumer, 20):
        attempt(1, handler, batch)
    consumer.close()


@twins("http")
def marks_out_of_order():
    """It marks each record as it finishes, which covers an earlier one that is still in progress
    when the process dies. bsm/sarama-cluster#148"""

    def mark(messages):
        with contextlib.suppress(KafkaException):
            consumer.store_offsets(offsets=after(messages))

    consumer = subscribe({**EACH_SECOND, "enable.auto.offset.store": False})
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for batch in batches(consumer, 20):
            jobs, highest = {pool.submit(handle, surely(call_api), m): m for m in batch}, {}
            for job in concurrent.futures.as_completed(jobs):
                job.result()
                message = jobs[job]
                if lossy and message.offset() > highest.get(message.partition(), -1):
                    highest[message.partition()] = message.offset()
                    mark([message])
            mark(batch)
    consumer.close()


@twins("http")
def commits_failed_sends():
    """When the API rejects its credentials or cannot be reached, it logs that and commits anyway.
    adobe/experience-platform-streaming-connect#19"""
    work = functools.partial(attempt, 1 if lossy else None, call_api)
    each_batch(lambda batch: handle(work, *batch))


@twins("redis")
def commits_whole_poll():
    """After each record it commits without naming an offset, which covers the whole poll. An error
    on a later record makes it rejoin, past the rest. linkedin/kafka-monitor#303"""

    def run_member(consumer):
        for batch in batches(consumer, 20):
            for message in batch:
                handle(push, message)
                commit(consumer, None if lossy else after([message]))

    while not stop.is_set():
        consumer = by_hand()
        attempt(1, run_member, consumer)
        consumer.close()


@twins("sql")
def keeps_position_drops_buffer():
    """A revocation empties its buffer, but a partition that comes straight back resumes after the
    last record fetched. akka/alpakka-kafka#336, with the fix in akka/alpakka-kafka#589"""
    waiting, fetched = collections.deque(), {}

    def assigned(consumer, partitions):
        if lossy:
            offsets = {p.partition: fetched.get(p.partition, p.offset) for p in partitions}
            consumer.assign(at(offsets))
        fetched.clear()

    consumer = by_hand(on_assign=assigned, on_revoke=lambda *_: waiting.clear())
    while not stop.is_set():
        for message in read_ahead(consumer, waiting):
            fetched[message.partition()] = message.offset() + 1
        if batch := take(waiting):
            handle(surely(insert), *batch)
            commit(consumer, after(batch))
    consumer.close()


@twins("topic")
def commits_highest_seen():
    """With nothing waiting, it commits the highest offset seen. A revocation that lands just as a
    periodic commit begins discards what waits. confluentinc/parallel-consumer#826"""
    waiting, seen, done = collections.deque(), {}, {}
    due, last = False, time.monotonic()

    def commit_if_due():
        nonlocal due, last
        if due:
            first_waiting = {m.partition(): m.offset() for m in reversed(waiting)}
            if commit(consumer, at({**seen, **first_waiting} if lossy else done)):
                done.clear()
            due, last = False, time.monotonic()

    def revoked(*_):
        waiting.clear()
        commit_if_due()
        seen.clear()
        done.clear()

    consumer = by_hand(on_revoke=revoked)
    while True:
        due = bool(done) and time.monotonic() - last > 1
        if stop.is_set():
            break
        for message in read_ahead(consumer, waiting):
            seen[message.partition()] = message.offset() + 1
        commit_if_due()
        for message in take(waiting):
            handle(surely(forward), message)
            done[message.partition()] = message.offset() + 1
    consumer.close()


@twins("http")
def skips_one_after_reset():
    """It commits the last offset done, not the next, and ignores that record on return. Once the
    group is reset to the latest offset, the one it ignores is new. robinhood/faust#634"""
    start = {}
    consumer = by_hand(on_assign=lambda *assignment: start.update(committed(*assignment)))
    for batch in batches(consumer, 20):
        if lossy:
            batch = [m for m in batch if m.offset() > start.get(m.partition(), -1)]
        if batch:
            handle(surely(call_api), *batch)
            last = at({m.partition(): m.offset() for m in batch})
            commit(consumer, last if lossy else after(batch))
    consumer.close()


if __name__ == "__main__":
    run, sink, lossy = read_command_line()
    failures.table = "_".join(sys.argv[5:7]).replace("-", "_")
    run()
