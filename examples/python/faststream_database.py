"""FastStream inserts each order. With the argument `nack`, a record that fails is read again."""

import asyncio
import os
import sys

import asyncpg
from faststream import AckPolicy, FastStream
from faststream.kafka import KafkaBroker


async def main() -> None:
    database = await asyncpg.create_pool(os.environ["DATABASE_URL"])
    broker = KafkaBroker(os.environ["KAFKA_BROKERS"])
    topic, group = os.environ["KAFKA_TOPIC"], os.environ["KAFKA_GROUP"]
    if sys.argv[1:] == ["nack"]:
        orders = broker.subscriber(topic, group_id=group, ack_policy=AckPolicy.NACK_ON_ERROR)
    else:
        orders = broker.subscriber(topic, group_id=group)

    @orders
    async def insert(order: dict[str, object]) -> None:
        await database.execute("INSERT INTO orders VALUES ($1)", order["id"])

    await FastStream(broker).run()


asyncio.run(main())
