package example;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Profile;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import tools.jackson.databind.json.JsonMapper;

/** Spring Kafka on its defaults, set up by SPRING_KAFKA_* variables and ORDERS_TOPIC. */
@SpringBootApplication
public class Orders {
    private static final Logger LOG = LoggerFactory.getLogger(Orders.class);

    public static void main(String[] args) {
        SpringApplication.run(Orders.class, args);
    }

    static void process(String order) {
        long id = JsonMapper.shared().readTree(order).get("id").asLong();
        LockSupport.parkNanos(2_000_000); // The work.
        LOG.info("processed order {}", id);
    }

    @Component
    @Profile("default")
    static class Listener {
        @KafkaListener(topics = "${orders.topic}")
        void on(String order) {
            process(order);
        }
    }

    /** A common mistake: the listener returns, and so commits, before the work is done. */
    @Component
    @Profile("hand-off")
    static class HandOff {
        private final ExecutorService pool = Executors.newSingleThreadExecutor();

        @KafkaListener(topics = "${orders.topic}")
        void on(String order) {
            pool.execute(() -> process(order));
        }
    }
}
