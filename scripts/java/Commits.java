import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.protocol.Errors;

/** commitSync and commitAsync, written down in the ledger. */
final class Commits {
    private static final int SYNC_ATTEMPTS = 5;
    private static final long SYNC_BACKOFF_NANOS = 10_000_000;

    private final Consumer<?, ?> consumer;
    private final Ledger ledger;
    private long count;

    Commits(Consumer<?, ?> consumer, Ledger ledger) {
        this.consumer = consumer;
        this.ledger = ledger;
    }

    /** A failure is retried as often as in the Rust worker, and then left for the next commit. */
    void sync(Map<TopicPartition, OffsetAndMetadata> offsets) {
        if (offsets.isEmpty()) {
            return;
        }
        long started = System.nanoTime();
        for (int attempt = 1; attempt <= SYNC_ATTEMPTS; attempt++) {
            long commit = ledger.requested(++count);
            try {
                consumer.commitSync(offsets);
                ledger.answered(commit, 0, offsets);
                break;
            } catch (KafkaException error) {
                ledger.answered(commit, code(error), offsets);
                LockSupport.parkNanos(attempt < SYNC_ATTEMPTS ? SYNC_BACKOFF_NANOS * attempt : 0);
            }
        }
        ledger.blocked(System.nanoTime() - started);
    }

    /** The client does not retry, and calls back only inside a later poll, commit or close. */
    void async(Map<TopicPartition, OffsetAndMetadata> offsets) {
        if (offsets.isEmpty()) {
            return;
        }
        long started = System.nanoTime();
        long commit = ledger.requested(++count);
        Map<TopicPartition, OffsetAndMetadata> sent = Map.copyOf(offsets);
        consumer.commitAsync(sent, (ignored, error) -> ledger.answered(commit, error == null ? 0 : code(error), sent));
        ledger.blocked(System.nanoTime() - started);
    }

    static int code(Exception error) {
        // The client folds every "no longer a member" answer into this one exception.
        if (error instanceof CommitFailedException) {
            return Errors.UNKNOWN_MEMBER_ID.code();
        }
        return Errors.forException(error.getCause() == null ? error : error.getCause()).code();
    }

    /** The only way to see the client's own commits, and only those that succeed. */
    public static final class OfTheTimer implements ConsumerInterceptor<byte[], byte[]> {
        private Ledger ledger;

        @Override
        public void configure(Map<String, ?> settings) {
            ledger = (Ledger) settings.get(Ledger.class.getName());
        }

        @Override
        public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
            return records;
        }

        @Override
        public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
            ledger.answered(0, 0, offsets);
        }

        @Override
        public void close() { }
    }
}
