package example;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Shows that auto commit can commit records which the application has not processed, in a loop that finishes every
 * poll's records before it polls again. It needs only kafka-clients and a broker, on which it makes and deletes one topic.
 *
 * <pre>java -cp 'libs/*' AutoCommitLoss.java localhost:9092 consumer|classic [AUTO_COMMIT_INTERVAL_MS]</pre>
 *
 * It exits with status 3 at the first such commit, and with 0 if none comes in 40 commit intervals.
 */
public final class AutoCommitLoss {
    private static final int INTERVALS = 40;
    private static final int RECORDS_PER_POLL = 5;
    private static final long WORK_MILLIS = 50;

    private AutoCommitLoss() { }

    public static void main(String[] arguments) throws Exception {
        long interval = arguments.length > 2 ? Long.parseLong(arguments[2]) : 5000;
        long polls = INTERVALS * (1 + interval / WORK_MILLIS);
        String name = "auto-commit-loss-" + UUID.randomUUID();
        Properties cluster = new Properties();
        cluster.put("bootstrap.servers", arguments[0]);
        Properties settings = new Properties();
        settings.putAll(cluster);
        settings.putAll(Map.of(
            "group.id", name,
            "group.protocol", arguments[1],
            "auto.offset.reset", "earliest",
            "auto.commit.interval.ms", Long.toString(interval),
            "max.poll.records", Integer.toString(RECORDS_PER_POLL)));

        boolean isLost;
        try (Admin admin = Admin.create(cluster)) {
            admin.createTopics(List.of(new NewTopic(name, 1, (short) 1))).all().get();
            try (var producer = new KafkaProducer<>(cluster, new StringSerializer(), new StringSerializer())) {
                for (long order = 0; order < polls * RECORDS_PER_POLL; order++) {
                    producer.send(new ProducerRecord<>(name, "order " + order));
                }
            }
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(name));
                isLost = commitsAhead(consumer, admin, name, polls * RECORDS_PER_POLL);
            }
            admin.deleteTopics(List.of(name)).all().get();
        }
        System.exit(isLost ? 3 : 0);
    }

    private static boolean commitsAhead(KafkaConsumer<String, String> consumer, Admin admin, String name, long records) throws Exception {
        long processed = 0;
        while (processed < records) {
            ConsumerRecords<String, String> batch = consumer.poll(Duration.ofSeconds(1));
            // The batch is being processed, and none of it is done yet.
            Thread.sleep(WORK_MILLIS);
            OffsetAndMetadata committed = admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get()
                .get(new TopicPartition(name, 0));
            if (committed != null && committed.offset() > processed) {
                System.out.printf("LOSS: %d records are processed, and offset %d is committed. A crash now would lose %d.%n",
                    processed, committed.offset(), committed.offset() - processed);
                return true;
            }
            processed += batch.count();
        }
        System.out.println("No loss: no commit was ahead of processing.");
        return false;
    }
}
