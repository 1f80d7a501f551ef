"""aiokafka on its defaults. It can lose a record: a task commits while the work is awaited."""

import asyncio
import contextlib
import json
import os
import signal

from aiokafka import AIOKafkaConsumer


async def consume() -> None:
    async with AIOKafkaConsumer(
        os.environ["KAFKA_TOPIC"],
        bootstrap_servers=os.environ["KAFKA_BROKERS"],
        group_id=os.environ["KAFKA_GROUP"],
    ) as consumer:
        async for message in consumer:
            order = json.loads(message.value)
            await asyncio.sleep(0.002)  # The work.
            print("processed order", order["id"])


async def main() -> None:
    task = asyncio.create_task(consume())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


asyncio.run(main())
