"""A service that produces an invoice for each order.

python3 relay.py BROKERS TOPIC GROUP OUTPUT (transactional|flushed|unflushed)
"""

import json
import signal
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaException, Producer

brokers, topic, group, output, kind = sys.argv[1:]
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

in_transactions = kind == "transactional"
settings = {"transactional.id": group} if in_transactions else {}
producer = Producer({"bootstrap.servers": brokers, **settings})
if in_transactions:
    producer.init_transactions()
consumer = Consumer({"bootstrap.servers": brokers, "group.id": group, "enable.auto.commit": False})
consumer.subscribe([topic])

while not stop.is_set():
    if not (messages := [m for m in consumer.consume(50, 0.1) if not m.error()]):
        continue
    if in_transactions:
        producer.begin_transaction()
    for message in messages:
        time.sleep(0.002)
        producer.produce(output, json.dumps({"order": json.loads(message.value())["id"]}))
    if in_transactions:
        offsets = [at for at in consumer.position(consumer.assignment()) if at.offset >= 0]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()
        continue
    if kind == "flushed":
        producer.flush()
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as error:
        print(error)
producer.flush()
consumer.close()
