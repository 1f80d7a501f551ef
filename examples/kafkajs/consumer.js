// KafkaJS on its defaults.
import console from "node:console";
import process from "node:process";
import { setTimeout } from "node:timers/promises";

import { Kafka } from "kafkajs";

const { KAFKA_BROKERS = "", KAFKA_GROUP = "", KAFKA_TOPIC = "" } = process.env;

const consumer = new Kafka({ brokers: KAFKA_BROKERS.split(",") }).consumer({ groupId: KAFKA_GROUP });
process.once("SIGTERM", () => consumer.disconnect().then(() => process.exit()));

await consumer.connect();
await consumer.subscribe({ topic: KAFKA_TOPIC });
await consumer.run({
  eachMessage: async ({ message }) => {
    const order = JSON.parse(String(message.value));
    await setTimeout(2); // The work.
    console.log("processed order", order.id);
  },
});
