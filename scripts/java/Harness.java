import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** All that a real service would not have: the job, the warm-up and exact faults. */
final class Harness {
    // Byte positions of the words in src/ledger/control.rs.
    private static final int CALLS = 0;
    private static final int RELEASED = 8;
    private static final int GATE_OPEN = 16;
    private static final long WARM_UP = 1_000_000_000;

    final Ledger ledger;
    private final Properties job;
    private final ByteBuffer control;
    private final long[] faultAt;
    private volatile boolean stopping;

    private Harness(Properties job) throws IOException {
        this.job = job;
        ledger = new Ledger(text("ledger"));
        control = Ledger.map(text("control"));
        faultAt = Arrays.stream(text("fault-at").split(",")).filter(call -> !call.isEmpty()).mapToLong(Long::parseLong).toArray();
    }

    static Harness fromInput() throws IOException {
        Properties job = new Properties();
        job.load(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        return new Harness(job);
    }

    String text(String key) {
        return job.getProperty(key, "");
    }

    boolean flag(String key) {
        return Boolean.parseBoolean(text(key));
    }

    long number(String key, long otherwise) {
        return job.containsKey(key) ? Long.parseLong(text(key)) : otherwise;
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
        settings.keySet().removeIf(key -> key.startsWith("share."));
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

    /** Which of the trial's faults is due in this handler call, or less than 0. */
    int beginCall() {
        return faultAt.length == 0 ? -1 : Arrays.binarySearch(faultAt, (long) Ledger.WORDS.getAndAdd(control, CALLS, 1L) + 1);
    }

    boolean isAt(int fault, String point) {
        return fault >= 0 && point.equals(text("crash-point"));
    }

    /** Waits here for the supervisor's fault. Java cannot send itself SIGKILL. */
    void pass(int fault, String point) {
        if (isAt(fault, point) && !stopping) {
            ledger.append(Ledger.Kind.AT_FAULT, 0, 0);
            while ((long) Ledger.WORDS.getVolatile(control, RELEASED) <= fault && !stopping) {
                LockSupport.parkNanos(200_000);
            }
        }
    }
}
