"""Services that are easy to misjudge. Each lossy one has its mended twin, and the others are safe.

python3 verdicts.py BROKERS TOPIC GROUP SINK NAME (lossy|mended) [KEY=VALUE...]

SINK is an HTTP URL or a topic, as the service needs. One that prints `shipped ID` ignores it.
Some keep a file in the current folder, named after the topic.
`python3 verdicts.py` lists the lossy services, each with its kind of sink.
"""

import contextlib
import gzip
import json
import os
import pathlib
import socket
import threading
import time
import urllib.error
import urllib.parse
import zlib

import mistakes
from confluent_kafka import OFFSET_BEGINNING, OFFSET_STORED, KafkaException, TopicPartition
from failures import (
    attempt,
    each_batch,
    each_order,
    encode,
    new_producer,
    order,
    orders,
    post,
    read_command_line,
    request,
    send,
    service,
    twins,
)
from mistakes import after, batches, by_hand, new_consumer, stop


def deliver(number, _=None):
    attempt(None, post, "/orders", number)


def without_group(offset_of, only=None):
    """A consumer that assigns itself every partition, or only those given."""
    consumer, topic, partitions = new_consumer({"enable.auto.commit": False}), mistakes.topic, only
    while not partitions:
        with contextlib.suppress(KafkaException):
            partitions = consumer.list_topics(topic, 5).topics[topic].partitions
        time.sleep(0.1)
    consumer.assign([TopicPartition(topic, one, offset_of(one)) for one in partitions])
    return consumer


def ends(batch):
    return {at.partition: at.offset for at in after(batch)}


def load_offsets():
    file = pathlib.Path(f"{mistakes.topic}.offsets")
    return dict(json.loads(file.read_text())) if file.exists() else {}


def save_offsets(offsets):
    written = pathlib.Path(f"{mistakes.topic}.offsets.{os.getpid()}")
    written.write_text(json.dumps(list(offsets.copy().items())))
    written.replace(f"{mistakes.topic}.offsets")


@twins("http")
def skips_committed_offset():
    """On each assignment, it takes the record at the committed offset for one that is done."""
    committed = {}

    def on_assign(consumer, partitions):
        if lossy:
            committed.update({at.partition: at.offset for at in consumer.committed(partitions)})

    def work(number, message):
        if message.offset() != committed.get(message.partition()):
            deliver(number)

    each_order(work, by_hand(on_assign=on_assign))


@service
def reads_one_partition():
    """It joins no group, and reads only partition 0. Its twin reads them all."""
    each_order(deliver, without_group(lambda _: OFFSET_STORED, [0] if lossy else None))


@twins("http")
def saves_read_position():
    """It commits finished offsets, but resumes from a file where a timer saves what was read."""
    offsets = load_offsets()

    def save_on_a_timer():
        while not stop.wait(int(mistakes.given.get("auto.commit.interval.ms", 1000)) / 1000):
            save_offsets(offsets)

    def on_assign(consumer, partitions):
        saved = load_offsets()
        for at in partitions:
            at.offset = saved.get(at.partition, OFFSET_STORED)
        consumer.assign(partitions)

    def work(batch):
        if lossy:
            offsets.update(ends(batch))
        for number, _ in orders(batch):
            deliver(number)
        offsets.update(ends(batch))

    threading.Thread(target=save_on_a_timer, daemon=True).start()
    each_batch(work, consumer=by_hand(on_assign=on_assign))


@service
def keeps_offsets_in_file():
    """As Bytewax does, it joins no group and never commits to Kafka."""
    offsets = load_offsets()
    consumer = without_group(lambda partition: offsets.get(partition, OFFSET_BEGINNING))
    for batch in batches(consumer, 20):
        for number, _ in orders(batch):
            deliver(number)
        offsets.update(ends(batch))
        save_offsets(offsets)
    consumer.close()


@twins("stdout")
def drops_rest_of_poll():
    """At a record that does not parse, it leaves its poll of 100 and commits all of it."""

    def work(batch):
        for message in batch:
            try:
                print(f"shipped {order(message)}", flush=True)
            except ValueError:
                if lossy:
                    return

    each_batch(work, 100)


@twins("http")
def gets_then_posts_gzip():
    """Its GET shows the id. Its POST is gzipped, and it ignores that one's errors."""

    def work(number, _):
        attempt(None, request, f"{sink}/orders/{number}")
        body, headers = gzip.compress(encode(number)), {"Content-Encoding": "gzip"}
        attempt(1 if lossy else None, request, f"{sink}/shipments", body, headers)

    each_order(work)


@service
def posts_if_missing():
    """It GETs each shipment, and POSTs it only on 404."""

    def ship(number):
        try:
            request(f"{sink}/shipments/{number}")
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            post("/shipments", number)

    each_order(lambda number, _: attempt(None, ship, number))


@service
def compresses_large_bodies():
    """It posts each poll as one body, gzipped if over 1 KiB. `encoding=deflate` changes that."""
    encoding = mistakes.given.pop("encoding", "gzip")
    compress = {"gzip": gzip.compress, "deflate": zlib.compress}[encoding]

    def work(batch):
        body, headers = b"\n".join(message.value() for _, message in orders(batch)), {}
        if len(body) > 1024:
            body, headers = compress(body), {"Content-Encoding": encoding}
        if body:
            attempt(None, request, f"{sink}/orders", body, headers)

    each_batch(work)


@twins("http")
def alerts_and_drops():
    """It drops an order and sends its id to TOPIC-alerts. Its twin's alert holds the record."""
    producer = new_producer()

    def work(number, message):
        if not attempt(2, post, "/orders", number):
            about = {"order": number} if lossy else {"record": message.value().decode()}
            alert = json.dumps({"alert": "not shipped", **about})
            attempt(None, send, producer, f"{mistakes.topic}-alerts", alert)

    each_order(work)


def both(first, second):
    """When the second request fails, the lossy one retries the wrong one."""
    attempt(None, request, *first)
    if not attempt(1, request, *second):
        attempt(None, request, *(first if lossy else second))


@twins("http")
def repeats_first_path():
    """An order takes requests to two paths. If the second fails, it repeats only the first."""
    each_order(lambda n, _: both((f"{sink}/invoices", encode(n)), (f"{sink}/shipments", encode(n))))


@twins("http")
def repeats_first_body():
    """As `repeats-first-path`, but with one path and two different bodies."""

    def work(number, _):
        url = f"{sink}/events"
        both((url, encode(number, event="invoiced")), (url, encode(number, event="shipped")))

    each_order(work)


@service
def slow():
    """It takes START_SECONDS to start, or 20, and RECORD_SECONDS for a record, or 0.3."""

    def work(number, _):
        time.sleep(float(os.environ.get("RECORD_SECONDS", "0.3")))
        deliver(number)

    if not stop.wait(float(os.environ.get("START_SECONDS", "20"))):
        each_order(work)


class Http2:
    """One connection without TLS, which starts in HTTP/2 and is made again after a failure."""

    def __init__(self, url):
        self.url, self.socket = urllib.parse.urlsplit(url), None

    def post(self, path, body):
        from h2.connection import H2Connection

        if not self.socket:
            self.socket = socket.create_connection((self.url.hostname, self.url.port or 80), 60)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.h2 = H2Connection()
            self.h2.initiate_connection()
        try:
            status = self.exchange(self.url.path + path, body)
        except Exception:
            self.socket.close()
            self.socket = None
            raise
        if status // 100 != 2:
            raise OSError(f"HTTP status {status}")

    def exchange(self, path, body):
        from h2 import events

        stream, status = self.h2.get_next_available_stream_id(), 0
        head = {":method": "POST", ":scheme": "http", ":authority": self.url.netloc, ":path": path}
        self.h2.send_headers(stream, list(head.items()))
        self.h2.send_data(stream, body, end_stream=True)
        while True:
            self.socket.sendall(self.h2.data_to_send())
            if not (received := self.socket.recv(65536)):
                raise OSError("the connection was closed")
            answered = False
            for event in self.h2.receive_data(received):
                if isinstance(event, events.ResponseReceived):
                    status = int(dict(event.headers)[b":status"])
                elif isinstance(event, events.DataReceived):
                    self.h2.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, events.StreamEnded | events.StreamReset):
                    answered = True
            if answered:
                return status


@twins("http")
def speaks_http2():
    """It speaks HTTP/2 without TLS. The lossy one ignores errors."""
    client = Http2(sink)
    each_order(lambda n, _: attempt(1 if lossy else None, client.post, "/orders", encode(n)))


@service
def two_transactional_producers():
    """They take half of each poll in turn, so that both have offsets pending when one commits."""

    def until_an_error():
        producers = [new_producer({"transactional.id": f"{mistakes.group}-{n}"}) for n in (1, 2)]
        for producer in producers:
            producer.init_transactions(60)  # This aborts what the last attempt left open.
        with contextlib.closing(by_hand()) as consumer:
            for batch in batches(consumer, 40):
                middle = len(batch) // 2
                halves = zip(producers, (batch[:middle], batch[middle:]))
                turns = [(producer, half) for producer, half in halves if half]
                for producer, half in turns:
                    producer.begin_transaction()
                    for number, _ in orders(half):
                        producer.produce(sink, str(number))
                    group = consumer.consumer_group_metadata()
                    producer.send_offsets_to_transaction(after(half), group)
                for producer, _ in turns:
                    producer.commit_transaction()

    attempt(None, until_an_error)


@service
def filters_by_id():
    """An order whose id is a multiple of 7 has no effect."""
    each_order(lambda number, _: number % 7 and deliver(number))


@twins("http")
def marks_seen_first():
    """It skips the ids in its file, and adds each before its POST. Its twin adds it after."""
    with open(f"{mistakes.topic}.seen", "a+b", buffering=0) as file:
        file.seek(0)
        seen = {int(line) for line in file.read().split()}

        def work(number, _):
            if number in seen:
                return
            if not lossy:
                deliver(number)
            seen.add(number)
            file.write(b"%d\n" % number)
            if lossy:
                deliver(number)

        each_order(work)


if __name__ == "__main__":
    run, sink, lossy = read_command_line()
    run()
