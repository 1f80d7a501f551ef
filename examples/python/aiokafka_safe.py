"""aiokafka, committing each batch after its work."""

import asyncio
import contextlib
import json
import os
import signal

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import CommitFailedError, IllegalStateError


async def consume() -> None:
    async with AIOKafkaConsumer(
        os.environ["KAFKA_TOPIC"],
        bootstrap_servers=os.environ["KAFKA_BROKERS"],
        group_id=os.environ["KAFKA_GROUP"],
        enable_auto_commit=False,
    ) as consumer:
        while True:
            batches = await consumer.getmany(timeout_ms=100, max_records=100)
            for partition, messages in batches.items():
                for message in messages:
                    order = json.loads(message.value)
                    await asyncio.sleep(0.002)  # The work.
                    print("processed order", order["id"])
                # A rebalance may have taken the partition. Its new owner then repeats the batch.
                with contextlib.suppress(CommitFailedError, IllegalStateError):
                    await consumer.commit({partition: messages[-1].offset + 1})


async def main() -> None:
    task = asyncio.create_task(consume())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


asyncio.run(main())
