import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Writes the mapped ledger of src/ledger, so that recording costs what it costs the Rust worker. */
final class Ledger {
    static final VarHandle WORDS = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
    private static final int HEADER_BYTES = 64;
    private static final int PAGE_BYTES = 4096;
    private static final int ENTRY_BYTES = 16;
    /** Its number in src/ledger/codec.rs, where it comes after the proxy's kinds. */
    private static final long BEGAN = 40;

    /** In the order of src/ledger/codec.rs, from 1. */
    enum Kind {
        HANDLED, FIRST_RECORD, COMMIT_REQUESTED, COMMIT_ANSWERED, COMMITTED, BLOCKED, ASSIGNED, REVOKED,
        AT_END, AT_FAULT, STOPPING, CLOSING, CLOSED, SOUGHT, POISONED, READY, FLUSHED
    }

    private final ByteBuffer file;

    /** On Linux, System.nanoTime is the supervisor's clock. */
    Ledger(String path) throws IOException {
        file = map(path);
    }

    static ByteBuffer map(String path) throws IOException {
        try (FileChannel channel = FileChannel.open(Path.of(path), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            return channel.map(FileChannel.MapMode.READ_WRITE, 0, Math.min(channel.size(), Integer.MAX_VALUE));
        }
    }

    void append(Kind kind, int narrow, long wide) {
        appendAt(System.nanoTime(), kind, narrow, wide);
    }

    void appendAt(long nanoTime, Kind kind, int narrow, long wide) {
        write(nanoTime, kind.ordinal() + 1L, narrow, wide);
    }

    void began(int partition, long sequence) {
        write(System.nanoTime(), BEGAN, partition, sequence);
    }

    private void write(long nanoTime, long kind, int narrow, long wide) {
        int at = Math.toIntExact(HEADER_BYTES + ENTRY_BYTES * (long) WORDS.getAndAdd(file, 0, 1L));
        if (at % PAGE_BYTES == 0 && at < file.capacity() - PAGE_BYTES) {
            WORDS.getAndAdd(file, at + PAGE_BYTES, 0L);
        }
        WORDS.set(file, at, nanoTime);
        WORDS.setRelease(file, at + 8, kind << 56 | (narrow & 0xffffL) << 40 | wide);
    }

    long requested(long commit) {
        append(Kind.COMMIT_REQUESTED, 0, commit);
        return commit;
    }

    void answered(long commit, int error, Map<TopicPartition, OffsetAndMetadata> offsets) {
        long now = System.nanoTime();
        appendAt(now, Kind.COMMIT_ANSWERED, error, commit);
        if (error == 0) {
            offsets.forEach((partition, next) -> appendAt(now, Kind.COMMITTED, partition.partition(), next.offset()));
        }
    }

    void blocked(long nanos) {
        append(Kind.BLOCKED, 0, nanos);
    }

    void assigned(TopicPartition partition) {
        append(Kind.ASSIGNED, partition.partition(), 0);
    }

    void revoked(TopicPartition partition, boolean lost) {
        append(Kind.REVOKED, partition.partition(), lost ? 1 : 0);
    }

    boolean atEnd(TopicPartition partition) {
        append(Kind.AT_END, partition.partition(), 0);
        return true;
    }

    void closing() {
        append(Kind.CLOSING, 0, 0);
    }
}
