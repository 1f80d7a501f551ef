"""Services that meet a failing downstream or a bad record. Each lossy one has its mended twin.

python3 failures.py BROKERS TOPIC GROUP SINK NAME (lossy|mended) [KEY=VALUE...]

SINK is a PostgreSQL or HTTP URL, Redis's HOST:PORT, a topic or a file, as the service needs.
`python3 failures.py` lists the lossy services, each with its kind of sink.
"""

import concurrent.futures
import contextlib
import json
import pathlib
import signal
import sqlite3
import sys
import time
import urllib.request

import mistakes
from confluent_kafka import AcknowledgeType, Producer, ShareConsumer
from mistakes import after, batches, by_hand, commit, records, stop, subscribe

SERVICES, TWINS = {}, {}


def service(function, kind=None):
    """A file that imports this one offers only its own services."""
    if function.__module__ == "__main__":
        name = function.__name__.replace("_", "-")
        SERVICES[name] = function
        if kind:
            TWINS[name] = kind
    return function


def twins(kind):
    return lambda function: service(function, kind)


def read_command_line():
    """Returns the service to run, its sink, and whether it is the lossy twin."""
    global sink
    if len(sys.argv) == 1:
        sys.exit(print("\n".join(f"{name} {kind}" for name, kind in TWINS.items())))
    mistakes.brokers, mistakes.topic, mistakes.group, sink, name, kind, *settings = sys.argv[1:]
    mistakes.given = dict(setting.split("=") for setting in settings)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    return SERVICES[name], sink, kind == "lossy"


def order(message):
    time.sleep(0.002)
    return int(json.loads(message.value())["id"])


def orders(batch):
    """Each number with its record. It skips a record that cannot be parsed."""
    for message in batch:
        try:
            number = order(message)
        except ValueError:
            continue
        yield number, message


def request(url, body=None, headers=None, timeout=60):
    """A POST, or without a body a GET."""
    call = urllib.request.Request(url, body, headers or {})
    urllib.request.urlopen(call, timeout=timeout).close()


def encode(number, **fields):
    return json.dumps({"order": number, **fields}).encode()


def post(path, number):
    request(sink + path, encode(number))


def attempt(times, work, *arguments):
    """Says whether the work was done. Without a number of times, it tries until it is."""
    while times != 0:
        try:
            work(*arguments)
            return True
        except Exception as error:  # noqa: BLE001
            print("failed:", error)
            times = times and times - 1
            time.sleep(0.1)
    return False


def each_batch(work, size=20, consumer=None):
    if consumer is None:
        consumer = by_hand()
    for batch in batches(consumer, size):
        work(batch)
        commit(consumer, after(batch))
    consumer.close()


def each_order(work, consumer=None):
    """It skips a record that cannot be parsed."""
    each_batch(lambda batch: [work(*one) for one in orders(batch)], consumer=consumer)


def database():
    if sink.startswith("postgres"):
        import psycopg

        db = psycopg.connect(sink)
    else:
        db = sqlite3.connect(sink, timeout=30)
    return db


def with_table():
    db = database()
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id BIGINT)")
    db.commit()
    return db


def new_producer(own=None):
    at_once = {"linger.ms": 0, "sticky.partitioning.linger.ms": 0}
    return Producer({"bootstrap.servers": mistakes.brokers, **at_once, **(own or {})})


def send(producer, topic, value):
    """Waits for the broker, and raises what it answers."""
    errors = []
    producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    if not errors or errors[0] is not None:
        raise OSError(errors)


@twins("sql")
def logs_failed_insert():
    """Its twin exits."""
    connections = [with_table()]

    def insert(number):
        if connections[0].closed:
            connections[0] = database()
        connections[0].execute(f"INSERT INTO {table} VALUES ({number})")
        connections[0].commit()

    each_order(lambda number, _: attempt(1, insert, number) if lossy else insert(number))


@twins("sql")
def stores_before_commit():
    """It stores its offsets between a batch's INSERTs and their COMMIT."""
    db, consumer = with_table(), subscribe({"enable.auto.offset.store": False})
    for batch in batches(consumer, 50):
        for message in batch:
            db.execute(f"INSERT INTO {table} VALUES ({order(message)})")
        if not lossy:
            db.commit()
        mistakes.finished.append(after(batch))
        mistakes.store(consumer)
        db.commit()
    consumer.close()


@twins("http")
def three_tries():
    each_order(lambda number, _: attempt(3 if lossy else None, post, "/orders", number))


@twins("http")
def second_call_unchecked():
    """Each order takes two requests that look alike."""

    def work(number, _):
        attempt(None, post, "/events", number)
        attempt(1 if lossy else None, post, "/events", number)

    each_order(work)


@twins("http")
def unawaited_request():
    pool = concurrent.futures.ThreadPoolExecutor(4)

    def work(batch):
        numbers = [order(message) for message in batch]
        calls = [pool.submit(attempt, None, post, "/orders", number) for number in numbers]
        concurrent.futures.wait(calls, timeout=0.5 if lossy else None)

    each_batch(work)


@twins("http")
def hand_off():
    """A record counts as done once it is in the queue."""

    def work(message):
        with contextlib.suppress(ValueError):
            attempt(None, post, "/orders", order(message))
        if not lossy:
            mistakes.finished.append(after([message]))

    waiting = mistakes.in_background(work)
    own = {"enable.auto.offset.store": lossy}
    consumer = subscribe(own, on_revoke=lambda *_: mistakes.settle(waiting))
    for message in records(consumer):
        waiting.put(message)
    waiting.join()
    consumer.close()


@twins("http")
def audits_and_drops():
    """Every order goes to an audit topic. Only the twin has a topic for dead letters too."""
    producer = new_producer()

    def work(number, message):
        send(producer, f"{mistakes.topic}-audit", message.value())
        if not attempt(2, post, "/orders", number) and not lossy:
            send(producer, f"{mistakes.topic}-dead", message.value())

    each_order(work)


@twins("http")
def leaves_batch():
    """It leaves a batch at a record that does not parse, and commits all of it."""

    def work(batch):
        with contextlib.suppress(ValueError):
            for message in batch:
                attempt(None, post, "/orders", order(message))

    if lossy:
        each_batch(work)
    else:
        each_order(lambda number, _: attempt(None, post, "/orders", number))


@service
def slows_down():
    """As `leaves-batch`, but far slower than in its first trial, as on a busy machine."""
    marker = pathlib.Path("has-run")
    delay = 0.025 if marker.exists() else 0
    marker.touch()

    def work(batch):
        with contextlib.suppress(ValueError):
            for message in batch:
                time.sleep(delay)
                attempt(None, post, "/orders", order(message))

    each_batch(work)


@twins("topic")
def ignores_failed_delivery():
    """It flushes before each commit. Its twin also sends again what was not delivered."""
    producer = new_producer()

    def work(batch):
        waiting = set()
        for message in batch:
            with contextlib.suppress(ValueError):
                waiting.add(order(message))
        while waiting:
            for number in list(waiting):

                def delivered(error, _, number=number):
                    if lossy or not error:
                        waiting.discard(number)

                producer.produce(sink, str(number), on_delivery=delivered)
            producer.flush()
            time.sleep(0.2 if waiting else 0)

    each_batch(work)


@twins("redis")
def swallows_redis_errors():
    import redis

    client = redis.Redis.from_url(f"redis://{sink}", retry=None)
    each_order(lambda n, _: attempt(1 if lossy else None, client.rpush, mistakes.topic, n))


def share_consumer(mode):
    settings = {"share.acknowledgement.mode": mode, "max.poll.records": 50}
    consumer = ShareConsumer(
        {"bootstrap.servers": mistakes.brokers, "group.id": mistakes.group, **settings}
    )
    consumer.subscribe([mistakes.topic])
    return consumer


@twins("http")
def share_polls_on():
    """A share consumer whose next poll acknowledges the records that are still in its queue."""

    def work(message):
        with contextlib.suppress(ValueError):
            attempt(None, post, "/orders", order(message))

    consumer, waiting = share_consumer("implicit"), mistakes.in_background(work, size=5000)
    while not stop.is_set():
        for message in consumer.poll(0.05):
            if not message.error():
                waiting.put(message)
        if not lossy:
            waiting.join()
    waiting.join()
    consumer.close()


@service
def share_releases():
    """It releases a record whose request fails, and so uses up its deliveries."""
    consumer = share_consumer("explicit")
    while not stop.is_set():
        for message in consumer.poll(0.05):
            try:
                post("/orders", order(message))
                consumer.acknowledge(message, AcknowledgeType.ACCEPT)
            except OSError:
                consumer.acknowledge(message, AcknowledgeType.RELEASE)
        consumer.commit_sync()
    consumer.close()


@service
def reads_first():
    """SQLite cannot make such a transaction wait for another writer."""
    db = with_table()

    def work(number, _):
        db.execute("BEGIN")
        if not db.execute(f"SELECT 1 FROM {table} WHERE id = {number}").fetchall():
            db.execute(f"INSERT INTO {table} VALUES ({number})")
        db.commit()

    each_order(work)


@service
def exits_at_bad_record():
    each_batch(lambda batch: [attempt(None, post, "/orders", order(one)) for one in batch])


@service
def retries_bad_record():
    def work(message):
        post("/orders", order(message))

    each_batch(lambda batch: [attempt(None, work, message) for message in batch])


@service
def hangs_after_failure():
    each_order(lambda number, _: attempt(1, post, "/orders", number) or time.sleep(3600))


@service
def keeps_dead_letters():
    """Both in a file and in its log."""

    def work(batch):
        for message in batch:
            if not attempt(1, lambda one: post("/orders", order(one)), message):
                print("dead letter", message.value())
                with open(f"{mistakes.topic}.dead", "ab") as file:
                    file.write(message.value() + b"\n")

    each_batch(work)


@service
def one_for_each_copy():
    """An order has as many effects as its quantity. The lossy one commits between the last two."""
    consumer = by_hand()
    for message in records(consumer):
        number, quantity = order(message), json.loads(message.value())["quantity"]
        for left in range(quantity, 0, -1):
            if lossy and left == 1 < quantity:
                commit(consumer)
            post("/orders", number)
        commit(consumer)
    consumer.close()


@service
def grows_its_output():
    from confluent_kafka.admin import AdminClient, NewPartitions

    admin = AdminClient({"bootstrap.servers": mistakes.brokers})
    with contextlib.suppress(Exception):
        admin.create_partitions([NewPartitions(sink, 8)])[sink].result()
    while len(admin.list_topics(sink).topics[sink].partitions) < 8:
        time.sleep(0.1)
    producer = new_producer()
    each_order(lambda number, _: attempt(None, send, producer, sink, str(number)))


@service
def appends_to_file():
    """The lossy one does not flush."""
    with open(sink, "a") as file:
        each_order(lambda number, _: print(number, file=file, flush=not lossy))


if __name__ == "__main__":
    run, sink, lossy = read_command_line()
    table = f"{run.__name__}_{'lossy' if lossy else 'mended'}"
    run()
