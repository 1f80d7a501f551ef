/** When a batch ends. As in src/worker/batch.rs if it spans polls, and otherwise with its poll. */
final class Batch {
    private static final long NEVER = Long.MAX_VALUE;
    private static final long IDLE = 100_000_000;

    private final long size;
    private final long interval;
    private long records;
    private long began;
    private long latest;

    Batch(Harness harness) {
        size = harness.number("batch-size", NEVER);
        interval = harness.number("batch-nanos", NEVER);
    }

    /** Counts a record, and says whether that completes the batch. */
    boolean add(boolean isLastOfItsPoll) {
        latest = System.nanoTime();
        began = records++ == 0 ? latest : began;
        return size == NEVER ? isLastOfItsPoll : records >= size || latest - began >= interval;
    }

    boolean isStale() {
        long now = System.nanoTime();
        return records > 0 && (interval == NEVER ? now - latest >= IDLE : now - began >= interval);
    }

    /** Starts the next batch, and says whether this one held any record. */
    boolean end() {
        boolean held = records > 0;
        records = 0;
        return held;
    }
}
