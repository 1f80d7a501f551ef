// KafkaJS inserts each order.
import console from "node:console";
import process from "node:process";

import { Kafka } from "kafkajs";
import pg from "pg";

const { KAFKA_BROKERS = "", KAFKA_GROUP = "", KAFKA_TOPIC = "", DATABASE_URL } = process.env;

const database = new pg.Pool({ connectionString: DATABASE_URL }).on("error", console.error);
const consumer = new Kafka({ brokers: KAFKA_BROKERS.split(",") }).consumer({ groupId: KAFKA_GROUP });
process.once("SIGTERM", () => consumer.disconnect().then(() => process.exit()));

await consumer.connect();
await consumer.subscribe({ topic: KAFKA_TOPIC });
await consumer.run({
  eachMessage: async ({ message }) => {
    await database.query("INSERT INTO orders VALUES ($1)", [JSON.parse(String(message.value)).id]);
  },
});
