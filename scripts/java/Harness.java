import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** All that a real service would not have: the job, the stand-in handler and exact faults. */
final class Harness {
    // Byte positions of the words in src/ledger/control.rs.
    private static final int CALLS = 0;
    private static final int RELEASED = 8;
    private static final int GATE_OPEN = 16;
    private static final long SHORTEST_SLEEP = 50_000;
    private static final long WARM_UP = 1_000_000_000;

    final Ledger ledger;
    private final Properties job;
    private final ByteBuffer control;
    private final long[] faultAt;
    private final long handlerNanos;
    private final boolean burns;
    private volatile boolean stopping;
    private boolean started;
    /** Which of the trial's faults is due in this handler call, or less than 0. */
    private int due = -1;
    private long overslept;

    Harness(Properties job) throws IOException {
        this.job = job;
        ledger = new Ledger(text("ledger"), clockOffset());
        control = Ledger.map(text("control"));
        faultAt = Arrays.stream(text("fault-at").split(",")).filter(call -> !call.isEmpty()).mapToLong(Long::parseLong).toArray();
        handlerNanos = Long.parseLong(text("handler-nanos"));
        burns = text("handler-mode").equals("burn");
    }

    String text(String key) {
        return job.getProperty(key, "");
    }

    /** Zero on Linux. Elsewhere nanoTime has its own origin, found by way of the wall clock. */
    private long clockOffset() {
        if (System.getProperty("os.name").equals("Linux")) {
            return 0;
        }
        long sinceJob = Duration.between(Instant.parse(text("wall-clock")), Instant.now()).toNanos();
        return Long.parseLong(text("clock")) + sinceJob - System.nanoTime();
    }

    private Map<String, Object> section(String prefix) {
        Map<String, Object> settings = new HashMap<>();
        for (String key : job.stringPropertyNames()) {
            if (key.startsWith(prefix)) {
                settings.put(key.substring(prefix.length()), text(key));
            }
        }
        return settings;
    }

    Map<String, Object> clientSettings() {
        Map<String, Object> settings = section("client.");
        if ("true".equals(settings.get("enable.auto.commit"))) {
            settings.put("interceptor.classes", Commits.OfTheTimer.class.getName());
            settings.put(Ledger.class.getName(), ledger);
        }
        return settings;
    }

    /** Runs the consumer until SIGTERM, and lets it close before the JVM ends. */
    void supervise(Runnable consumer) {
        Thread main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            ledger.append(Ledger.Kind.STOPPING, 0, 0);
            stopping = true;
            while (main.isAlive()) {
                LockSupport.parkNanos(1_000_000);
            }
        }));
        int status = 0;
        try {
            warmUp();
            ledger.append(Ledger.Kind.READY, 0, ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toNanos());
            consumer.run();
            ledger.append(Ledger.Kind.CLOSED, 0, 0);
        } catch (RuntimeException | Error error) {
            System.err.println(causes(error));
            status = 1;
        }
        Runtime.getRuntime().halt(status);
    }

    /** An error and all that led to it, on one line. The client wraps the real cause several times. */
    static String causes(Throwable error) {
        return error + (error.getCause() == null ? "" : ", from " + causes(error.getCause()));
    }

    /** Fetches and commits for a while in a group of its own, so that the client is loaded and compiled. */
    private void warmUp() {
        Map<String, Object> settings = section("warm-up.");
        if (settings.isEmpty()) {
            return;
        }
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            String topic = text("topic");
            consumer.assign(consumer.partitionsFor(topic).stream().map(info -> new TopicPartition(topic, info.partition())).toList());
            long until = System.nanoTime() + WARM_UP;
            for (int polls = 0; System.nanoTime() < until && !stopping; polls++) {
                if (consumer.poll(Duration.ofMillis(10)).isEmpty() || polls % 8 == 0) {
                    consumer.commitSync();
                }
            }
        }
    }

    boolean isStopping() {
        return stopping;
    }

    boolean isGateOpen() {
        return (long) Ledger.WORDS.getVolatile(control, GATE_OPEN) == 1;
    }

    /** The key is "partition:sequence". */
    void handle(byte[] key) {
        if (!started) {
            started = true;
            ledger.append(Ledger.Kind.FIRST_RECORD, 0, 0);
        }
        if (faultAt.length > 0) {
            due = Arrays.binarySearch(faultAt, (long) Ledger.WORDS.getAndAdd(control, CALLS, 1L) + 1);
        }
        long partition = 0;
        long sequence = 0;
        for (byte digit : key) {
            partition = digit == ':' ? sequence : partition;
            sequence = digit == ':' ? 0 : sequence * 10 + digit - '0';
        }
        work();
        pass("before-handle");
        ledger.append(Ledger.Kind.HANDLED, (int) partition, sequence);
        pass("after-handle");
    }

    void afterCommit() {
        pass("after-commit");
    }

    /** As in src/worker/handler.rs, oversleeping is taken off later sleeps. */
    private void work() {
        if (handlerNanos == 0) {
            return;
        }
        if (burns) {
            var threads = ManagementFactory.getThreadMXBean();
            long until = threads.getCurrentThreadCpuTime() + handlerNanos;
            while (threads.getCurrentThreadCpuTime() < until) {
                Thread.onSpinWait();
            }
            return;
        }
        long credit = Math.min(overslept, handlerNanos / 2);
        long until = System.nanoTime() + handlerNanos - credit;
        long now;
        while ((now = System.nanoTime()) < until) {
            LockSupport.parkNanos(handlerNanos >= SHORTEST_SLEEP ? until - now : 0);
        }
        overslept = Math.min(overslept - credit + now - until, 4 * handlerNanos);
    }

    /** Waits here for the supervisor's fault. Java cannot send itself SIGKILL. */
    private void pass(String point) {
        if (due >= 0 && !stopping && point.equals(text("crash-point"))) {
            ledger.append(Ledger.Kind.AT_FAULT, 0, 0);
            while ((long) Ledger.WORDS.getVolatile(control, RELEASED) <= due && !stopping) {
                LockSupport.parkNanos(200_000);
            }
        }
    }
}
