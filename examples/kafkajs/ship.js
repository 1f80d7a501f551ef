// Sends each order to an HTTP API. It tries three times, or for ever with `forever`.
import console from "node:console";
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout } from "node:timers/promises";

import { Kafka } from "kafkajs";

const KAFKA = "kafka.test:9092";
const API = "http://shipping.test:8080/shipments";
const HEALTH_PORT = 8081;
const TRIES = process.argv.includes("forever") ? Infinity : 3;

createServer((_, answer) => answer.end()).listen(HEALTH_PORT, "127.0.0.1");
const consumer = new Kafka({ brokers: [KAFKA] }).consumer({ groupId: "shipping" });
process.once("SIGTERM", () => consumer.disconnect().then(() => process.exit()));

await consumer.connect();
await consumer.subscribe({ topic: "orders", fromBeginning: true });
await consumer.run({
  eachMessage: async ({ message }) => {
    for (let tries = 0; tries < TRIES; tries++) {
      try {
        const answer = await globalThis.fetch(API, { method: "POST", body: String(message.value) });
        await answer.text();
        if (answer.ok) return;
        console.log("failed to ship an order: status", answer.status);
      } catch (error) {
        console.log("failed to ship an order:", String(error));
      }
      await setTimeout(1000);
    }
  },
});
