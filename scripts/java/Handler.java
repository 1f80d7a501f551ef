import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Stands in for a service's work, as src/worker/handler.rs and pool.rs do. */
final class Handler {
    private static final long SHORTEST_SLEEP = 50_000;
    private static final long TIME_SLICE = 1_000_000;

    /** {@code fault} is the trial's fault that is due in this call, or less than 0. */
    private record Call(int partition, long sequence, int fault) { }

    private record Tail(double share, long nanos) { }

    private final Harness harness;
    private final long usual;
    private final List<Tail> tails = new ArrayList<>();
    private final long seed;
    private final long partitions;
    private final boolean burns;
    private final boolean notesCalls;
    private final ThreadLocal<Sleeper> sleeper;
    /** Null unless the handler buffers. */
    private final Sleeper flush;
    private final List<Call> buffer = new ArrayList<>();
    /** Null with one thread. One record waits for each thread, so that none idles while the loop polls. */
    private final ExecutorService pool;
    private final int capacity;
    private final Semaphore room;
    /** The fault that waits for its record's commit. */
    private int awaitsCommit = -1;
    private boolean started;

    Handler(Harness harness) {
        this.harness = harness;
        usual = harness.number("handler-nanos", 0);
        for (String tail : harness.text("tails").split(",")) {
            if (!tail.isEmpty()) {
                String[] parts = tail.split(":");
                tails.add(new Tail(Double.parseDouble(parts[0]), Long.parseLong(parts[1])));
            }
        }
        seed = harness.number("seed", 0);
        partitions = harness.number("partitions", 1);
        burns = harness.text("handler-mode").equals("burn");
        notesCalls = harness.flag("notes-calls");
        sleeper = ThreadLocal.withInitial(() -> new Sleeper(usual));
        long flushNanos = harness.number("flush-nanos", -1);
        flush = flushNanos < 0 ? null : new Sleeper(flushNanos);
        int threads = (int) harness.number("threads", 1);
        pool = threads > 1 ? Executors.newFixedThreadPool(threads) : null;
        capacity = 2 * threads;
        room = new Semaphore(capacity);
    }

    boolean buffers() {
        return flush != null;
    }

    /** The key is "partition:sequence". */
    void handle(byte[] key) {
        if (!started) {
            started = true;
            harness.ledger.append(Ledger.Kind.FIRST_RECORD, 0, 0);
        }
        long partition = 0;
        long sequence = 0;
        for (byte digit : key) {
            partition = digit == ':' ? sequence : partition;
            sequence = digit == ':' ? 0 : sequence * 10 + digit - '0';
        }
        Call call = new Call((int) partition, sequence, harness.beginCall());
        awaitsCommit = harness.isAt(call.fault, "after-commit") ? call.fault : awaitsCommit;
        if (buffers()) {
            buffer.add(call);
        }
        if (pool == null) {
            work(call);
            return;
        }
        room.acquireUninterruptibly();
        pool.execute(() -> {
            work(call);
            room.release();
        });
    }

    /** Returns once every record that it was given is done. */
    void finish() {
        if (pool != null) {
            room.acquireUninterruptibly(capacity);
            room.release(capacity);
        }
        if (buffer.isEmpty()) {
            return;
        }
        flush.sleep(flush.usual);
        long now = System.nanoTime();
        harness.ledger.appendAt(now, Ledger.Kind.FLUSHED, 0, buffer.size());
        for (Call call : buffer) {
            harness.ledger.appendAt(now, Ledger.Kind.HANDLED, call.partition, call.sequence);
        }
        for (Call call : buffer) {
            harness.pass(call.fault, "after-handle");
        }
        buffer.clear();
    }

    /** The loop has made any commit that it makes for the records that are done. */
    void afterCommit() {
        if (awaitsCommit >= 0 && buffer.isEmpty()) {
            finish();
            harness.pass(awaitsCommit, "after-commit");
            awaitsCommit = -1;
        }
    }

    private long timeFor(Call call) {
        double draw = chance(call.sequence * partitions + call.partition);
        for (Tail tail : tails) {
            draw -= tail.share;
            if (draw < 0) {
                return tail.nanos;
            }
        }
        return usual;
    }

    private void work(Call call) {
        if (notesCalls) {
            harness.ledger.began(call.partition, call.sequence);
        }
        long time = timeFor(call);
        if (time > 0 && burns) {
            var threads = ManagementFactory.getThreadMXBean();
            long until = threads.getCurrentThreadCpuTime() + time;
            while (threads.getCurrentThreadCpuTime() < until) {
                Thread.onSpinWait();
            }
        } else if (time > 0) {
            sleeper.get().sleep(time);
        }
        harness.pass(call.fault, "before-handle");
        if (!buffers()) {
            harness.ledger.append(Ledger.Kind.HANDLED, call.partition, call.sequence);
            harness.pass(call.fault, "after-handle");
        }
    }

    /** As in src/model/chance.rs, so that the same records are slow for both clients. */
    private double chance(long item) {
        long bits = seed + item * 0x9e3779b97f4a7c15L;
        bits = (bits ^ bits >>> 30) * 0xbf58476d1ce4e5b9L;
        bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
        return ((bits ^ bits >>> 31) >>> 11) / (double) (1L << 53);
    }

    /** Takes oversleeping off later sleeps. */
    private static final class Sleeper {
        private final long usual;
        private long overslept;

        Sleeper(long usual) {
            this.usual = usual;
        }

        void sleep(long time) {
            long credit = Math.min(overslept, time / 2);
            long until = System.nanoTime() + time - credit;
            long now;
            while ((now = System.nanoTime()) < until) {
                if (time >= SHORTEST_SLEEP) {
                    LockSupport.parkNanos(until - now);
                }
            }
            overslept = Math.min(overslept - credit + now - until, 4 * Math.max(usual, TIME_SLICE));
        }
    }
}
