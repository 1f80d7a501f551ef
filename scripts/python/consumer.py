"""A consumer that speaks commitbench's worker protocol. Copy it, and put your own loop in.

commitbench run --broker local --worker 'program=python3 scripts/python/consumer.py'
"""

import json
import os
import signal
import threading
import time

from confluent_kafka import Consumer, KafkaException

env = os.environ
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
consumer = Consumer({**json.loads(env["COMMITBENCH_SETTINGS"]), "enable.auto.commit": False})
batch_size = int(env["COMMITBENCH_BATCH_SIZE"])
calls = 0

# Line-buffered: a line still in a buffer would die with the process.
with open(env["COMMITBENCH_REPORT"], "w", buffering=1) as report:
    consumer.subscribe(
        [env["COMMITBENCH_TOPIC"]],
        on_assign=lambda _, parts: print("assigned", *(p.partition for p in parts), file=report),
        on_revoke=lambda _, parts: print("revoked", *(p.partition for p in parts), file=report),
    )
    while not stop.is_set():
        keys: list[str] = []
        while len(keys) < batch_size and (message := consumer.poll(0.1)) is not None:
            if not message.error():
                keys.append((message.key() or b"").decode())
        for key in keys:
            time.sleep(float(env["COMMITBENCH_HANDLER_SECONDS"]))  # your work goes here
            report.write(f"handled {key}\n")
            calls += 1
            if str(calls) == env.get("COMMITBENCH_FAULT_AFTER_HANDLE"):  # only for --fault-at
                report.write("fault\n")
                # In stop.wait(), the signal handler's stop.set() could deadlock.
                until = time.monotonic() + 1
                while time.monotonic() < until and not stop.is_set():
                    time.sleep(0.005)
        if keys:
            report.write("commit\n")
            try:
                consumer.commit(asynchronous=False)
                report.write("commit-ok\n")
            except KafkaException:
                report.write("commit-failed\n")
    consumer.close()
