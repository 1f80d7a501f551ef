import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The strategies as a Java team writes them. */
public final class Worker implements ConsumerRebalanceListener {
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(10);

    private final Harness harness;
    private final boolean commitsEachRecord;
    private final boolean commitsEachBatch;
    private final boolean commitsOnTimer;
    private final boolean commitsAsync;
    private final KafkaConsumer<byte[], byte[]> consumer;
    private final Commits commits;
    private final Handler handler;
    private final Batch batch;
    /** The next offset to read, in each owned partition. It may be committed once the handler has finished. */
    private final Map<TopicPartition, OffsetAndMetadata> handled = new HashMap<>();
    private final Set<TopicPartition> notAtEnd = new HashSet<>();
    private boolean held;
    private boolean closing;

    private Worker(Harness harness) {
        this.harness = harness;
        commitsEachRecord = harness.flag("commits-each-record");
        commitsEachBatch = harness.flag("commits-each-batch");
        commitsOnTimer = harness.flag("commits-on-timer");
        commitsAsync = harness.flag("commits-async");
        consumer = new KafkaConsumer<>(harness.clientSettings(), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        commits = new Commits(consumer, harness.ledger);
        handler = new Handler(harness);
        batch = new Batch(harness);
        held = !harness.isGateOpen();
    }

    public static void main(String[] arguments) throws IOException {
        Harness harness = Harness.fromInput();
        harness.supervise(() -> new Worker(harness).run());
    }

    private void run() {
        consumer.subscribe(List.of(harness.text("topic")), this);
        while (!harness.isStopping()) {
            if (held && harness.isGateOpen()) {
                held = false;
                consumer.resume(consumer.assignment());
            }
            process(consumer.poll(POLL_TIMEOUT));
            notAtEnd.removeIf(partition -> consumer.currentLag(partition).orElse(1) == 0 && harness.ledger.atEnd(partition));
        }
        endBatch();
        handler.finish();
        harness.ledger.closing();
        closing = true;
        if (harness.flag("commits-on-close")) {
            commits.sync(handled);
        }
        consumer.close();
    }

    private void process(ConsumerRecords<byte[], byte[]> records) {
        int left = records.count();
        for (TopicPartition partition : records.partitions()) {
            for (ConsumerRecord<byte[], byte[]> record : records.records(partition)) {
                handler.handle(record.key());
                var next = new OffsetAndMetadata(record.offset() + 1);
                handled.put(partition, next);
                if (commitsEachRecord) {
                    handler.finish();
                    commits.sync(Map.of(partition, next));
                }
                if (batch.add(--left == 0)) {
                    endBatch();
                }
                handler.afterCommit();
            }
        }
        if (batch.isStale()) {
            endBatch();
            handler.afterCommit();
        }
    }

    private void endBatch() {
        // A client's timer does not wait for a pool.
        if (!batch.end() || commitsOnTimer && !handler.buffers()) {
            return;
        }
        handler.finish();
        if (commitsEachBatch && commitsAsync) {
            commits.async(handled);
        } else if (commitsEachBatch) {
            commits.sync(handled);
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(harness.ledger::assigned);
        notAtEnd.addAll(partitions);
        if (held) {
            consumer.pause(partitions);
        }
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        handler.finish();
        if (harness.flag("commits-on-revoke") && !closing) {
            commits.sync(handled);
        }
        giveUp(partitions, false);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        handler.finish();
        giveUp(partitions, true);
    }

    private void giveUp(Collection<TopicPartition> partitions, boolean lost) {
        handled.keySet().removeAll(partitions);
        notAtEnd.removeAll(partitions);
        if (!closing) {
            partitions.forEach(partition -> harness.ledger.revoked(partition, lost));
        }
    }
}
