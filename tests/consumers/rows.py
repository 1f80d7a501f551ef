"""A service that writes a row to PostgreSQL or SQLite for each order.

python3 rows.py BROKERS TOPIC GROUP DATABASE TABLE (idempotent|plain|auto|upsert)

`upsert` adds to the amount of a row that is already there, and so charges a repeat twice.
"""

import json
import signal
import sqlite3
import sys
import threading
import time

import psycopg
from confluent_kafka import Consumer

brokers, topic, group, database, table, kind = sys.argv[1:]
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

if database.startswith("postgres"):
    db = psycopg.connect(database, autocommit=True)
else:
    db = sqlite3.connect(database, isolation_level=None)
unique = "PRIMARY KEY" if kind in ("idempotent", "upsert") else ""
conflict = f"(id) DO UPDATE SET amount = {table}.amount + 5" if kind == "upsert" else "DO NOTHING"
db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id BIGINT {unique}, amount INT)")

consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": group,
        "auto.commit.interval.ms": 500,
        "enable.auto.offset.store": kind == "auto",
    }
)
consumer.subscribe([topic])
while not stop.is_set():
    if (message := consumer.poll(0.1)) is None or message.error():
        continue
    order = json.loads(message.value())
    time.sleep(0.002)
    db.execute(f"INSERT INTO {table} VALUES ({int(order['id'])}, 5) ON CONFLICT {conflict}")
    if kind != "auto":
        consumer.store_offsets(message)
consumer.close()
