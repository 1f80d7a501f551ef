import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A share consumer as a Java team writes it. A batch is what one poll returns. It needs the client of Kafka 4.2. */
public final class ShareWorker {
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(10);

    private final Harness harness;
    private final Ledger ledger;
    private final KafkaShareConsumer<byte[], byte[]> consumer;
    private final Handler handler;
    private final boolean explicit;
    private long asked;
    private long answered;

    private ShareWorker(Harness harness) {
        this.harness = harness;
        ledger = harness.ledger;
        consumer = new KafkaShareConsumer<>(harness.clientSettings(), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        handler = new Handler(harness);
        explicit = harness.text("client.share.acknowledgement.mode").equals("explicit");
    }

    public static void main(String[] arguments) throws IOException {
        Harness harness = Harness.fromInput();
        harness.supervise(() -> new ShareWorker(harness).run());
    }

    private void run() {
        if (!explicit) {
            consumer.setAcknowledgementCommitCallback((offsets, error) -> answer(error));
        }
        consumer.subscribe(List.of(harness.text("topic")));
        boolean owes = false;
        while (!harness.isStopping()) {
            long started = owes ? ask() : 0;
            ConsumerRecords<byte[], byte[]> records = consumer.poll(POLL_TIMEOUT);
            if (owes) {
                // The acknowledgements travel with the next fetch, which the loop waits for.
                ledger.blocked(System.nanoTime() - started);
                handler.afterCommit();
            }
            process(records);
            owes = !explicit && !records.isEmpty();
        }
        ledger.closing();
        consumer.close();
    }

    private void process(ConsumerRecords<byte[], byte[]> records) {
        if (records.isEmpty()) {
            return;
        }
        // A share consumer cannot be paused.
        while (!harness.isGateOpen() && !harness.isStopping()) {
            LockSupport.parkNanos(200_000);
        }
        for (ConsumerRecord<byte[], byte[]> record : records) {
            handler.handle(record.key());
        }
        handler.finish();
        if (explicit) {
            records.forEach(consumer::acknowledge);
            long started = ask();
            // An acknowledgement that fails cannot be sent again. Its records are delivered again.
            answer(consumer.commitSync().values().stream().flatMap(error -> error.stream()).findFirst().orElse(null));
            ledger.blocked(System.nanoTime() - started);
            handler.afterCommit();
        }
    }

    private long ask() {
        ledger.requested(++asked);
        return System.nanoTime();
    }

    /** The client calls back for each partition, and the first call stands for the batch. */
    private void answer(Exception error) {
        if (answered < asked) {
            ledger.append(Ledger.Kind.COMMIT_ANSWERED, error == null ? 0 : Commits.code(error), ++answered);
        }
    }
}
