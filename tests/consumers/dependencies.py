"""Services that survive some failures of a dependency, and lose records in another.

python3 dependencies.py BROKERS TOPIC GROUP SINK NAME (lossy|mended) [KEY=VALUE...]

SINK is a PostgreSQL or HTTP URL or a topic. REGISTRY is the HOST:PORT of any HTTP server.
`python3 dependencies.py` lists the lossy services, each with its kind of sink.
"""

import contextlib
import functools
import json
import os
import time
import urllib.error
import urllib.request

import failures
import mistakes
from confluent_kafka import OFFSET_END, KafkaException, TopicPartition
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
    with_table,
)
from mistakes import after, batches, by_hand, subscribe


def deliver(number, _=None):
    attempt(None, post, "/orders", number)


@twins("http")
def drops_on_4xx():
    """It takes every 4xx for a bad record. Its twin knows that 429 is not one."""

    def ship(number):
        try:
            post("/orders", number)
        except urllib.error.HTTPError as error:
            if error.code >= 500 or error.code == 429 and not lossy:
                raise

    each_order(lambda number, _: attempt(None, ship, number))


@twins("http")
def ignores_bulk_errors():
    """It retries a bulk request that fails. Its twin also sends the failed items again."""

    def index(waiting):
        body = b"".join(b'{"index":{}}\n' + encode(number) + b"\n" for number in waiting)
        with urllib.request.urlopen(f"{sink}/orders/_bulk", body, 60) as answer:
            items = json.load(answer)["items"]
        waiting[:] = [n for n, item in zip(waiting, items) if item["index"]["status"] >= 300]
        if waiting and not lossy:
            raise OSError(f"{len(waiting)} items failed")

    def work(batch):
        if waiting := [number for number, _ in orders(batch)]:
            attempt(None, index, waiting)

    each_batch(work)


def with_database(work):
    """Runs the work on a connection, and after an error connects again or rolls back."""
    db = functools.cache(with_table)

    def run_it(*arguments):
        if db().closed:
            db.cache_clear()
        try:
            work(db(), *arguments)
        except Exception:
            if not db().closed:
                db().rollback()
            raise

    return run_it


@twins("sql")
def logs_failed_prepared_insert():
    """Both of its statements are prepared, with the id in binary. It retries only the first."""

    def execute(db, sql, number):
        db.execute(sql.format(failures.table), [number], prepare=True)
        db.commit()

    execute = with_database(execute)

    def work(number, _):
        attempt(None, execute, "SELECT %b::bigint FROM {} LIMIT 1", number)
        attempt(1 if lossy else None, execute, "INSERT INTO {} VALUES (%b)", number)

    each_order(work)


@twins("sql")
def skips_when_read_only():
    """It retries every error but 25006, which it takes for a bad record."""
    import psycopg

    def insert(db, number):
        try:
            db.execute(f"INSERT INTO {failures.table} VALUES (%s)", [number])
            db.commit()
        except psycopg.Error as error:
            if not lossy or error.sqlstate != "25006":
                raise
            print("error: skipped", number, error)
            db.rollback()

    insert = with_database(insert)
    each_order(lambda number, _: attempt(None, insert, number))


@twins("sql")
def ignores_failed_commit():
    """It retries an INSERT, and takes a COMMIT that fails on a live connection for done."""
    import psycopg

    def insert(db, number):
        db.execute(f"INSERT INTO {failures.table} VALUES (%s)", [number])
        with contextlib.suppress(psycopg.errors.SerializationFailure if lossy else ()):
            db.commit()

    insert = with_database(insert)
    each_order(lambda number, _: attempt(None, insert, number))


@twins("registry")
def fetches_schema_once():
    """Until it has its schema, it skips records as unreadable. Its twin waits for the schema."""
    fetch = functools.cache(lambda: request(f"http://{os.environ['REGISTRY']}/"))
    each_order(lambda number, _: attempt(1 if lossy else None, fetch) and deliver(number))


@twins("samples")
def unawaited_dead_letter():
    """An order for nothing goes to a dead-letter topic. Only its twin waits for that write."""
    producer, dead = new_producer(), f"{mistakes.topic}-dead"
    letters = new_producer()

    def work(number, message):
        if json.loads(message.value())["quantity"]:
            attempt(None, send, producer, sink, str(number))
        elif lossy:
            letters.produce(dead, message.value())
        else:
            attempt(None, send, letters, dead, message.value())

    each_order(work)


@twins("http")
def unchecked_dead_letter():
    """After two tries an order is a dead letter. Only its twin checks that write."""
    producer, dead = new_producer(), f"{mistakes.topic}-dead"

    def work(number, message):
        if not attempt(2, post, "/orders", number):
            attempt(1 if lossy else None, send, producer, dead, message.value())

    each_order(work)


@twins("http")
def resets_to_latest():
    own = {"enable.auto.commit": False, "auto.offset.reset": "latest" if lossy else "earliest"}
    each_order(deliver, subscribe(own))


@service
def needs_offsets():
    """It exits rather than guess where to begin."""
    consumer = subscribe({"enable.auto.commit": False, "auto.offset.reset": "error"})
    while not mistakes.stop.is_set():
        if message := consumer.poll(0.1):
            if message.error():
                raise KafkaException(message.error())
            deliver(failures.order(message))
            mistakes.commit(consumer, after([message]))


@twins("http")
def stops_in_mid_poll():
    """It handles at most 2,500 records of a poll, and commits all of it. Its twin polls fewer."""

    def work(batch):
        body = b"\n".join(message.value() for message in batch[:2500])
        attempt(None, request, f"{sink}/orders", body)

    each_batch(work, 10_000 if lossy else 2500)


@twins("http")
def rewinds_to_previous():
    """After a failure it goes back to the record after the last one that it finished in that poll.

    The lossy one forgets that a partition's first record in a poll has no such record.
    """
    consumer = by_hand()
    for batch in batches(consumer, 1000):
        ends = {at.partition: at for at in after(batch)}
        finished, failed = {}, set()
        for number, message in orders(batch):
            partition = message.partition()
            if partition in failed:
                continue
            if attempt(1, post, "/orders", number):
                finished[partition] = message.offset() + 1
            elif partition in finished or not lossy:
                failed.add(partition)
                ends[partition] = TopicPartition(mistakes.topic, partition, message.offset())
                consumer.seek(ends[partition])
        mistakes.commit(consumer, list(ends.values()))
    consumer.close()


@twins("http")
def falls_back_to_the_end():
    """If it cannot look its offsets up, it starts at the newest. Its twin asks again."""

    def on_assign(consumer, partitions):
        while True:
            with contextlib.suppress(KafkaException):
                return consumer.assign(consumer.committed(partitions, 0.2))
            if lossy:
                ends = [TopicPartition(at.topic, at.partition, OFFSET_END) for at in partitions]
                return consumer.assign(ends)

    each_order(deliver, by_hand(on_assign=on_assign))


@service
def buffers_invoices():
    """It posts each order at once, and their invoices every 3 s. Its twin commits only then."""
    consumer, waiting, due = by_hand(), [], time.monotonic() + 3
    for batch in batches(consumer, 20):
        for number, _ in orders(batch):
            deliver(number)
            waiting.append(encode(number))
        is_due = time.monotonic() > due
        if is_due:
            attempt(None, request, f"{sink}/invoices", b"\n".join(waiting))
            waiting, due = [], time.monotonic() + 3
        if lossy or is_due:
            mistakes.commit(consumer)


@service
def audits_at_first():
    """Only its very first copy makes a second request for each record."""
    with contextlib.suppress(FileExistsError):
        os.mkdir("audited")
        each_order(lambda n, _: [deliver(n), attempt(None, request, f"{sink}/audit")])
    each_order(deliver)


if __name__ == "__main__":
    run, sink, lossy = read_command_line()
    failures.table = f"{run.__name__}_{'lossy' if lossy else 'mended'}"
    run()
