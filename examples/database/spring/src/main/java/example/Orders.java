package example;

import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.stereotype.Component;
import org.springframework.util.backoff.FixedBackOff;
import tools.jackson.databind.json.JsonMapper;

/** Inserts each order. The profile `listener` is Spring Kafka, and `stream` is Spring Cloud Stream. */
@SpringBootApplication
public class Orders {
    public static void main(String[] args) {
        SpringApplication.run(Orders.class, args);
    }

    static void insert(JdbcTemplate database, String order) {
        database.update("INSERT INTO orders VALUES (?)", JsonMapper.shared().readTree(order).get("id").asLong());
    }

    @Component
    @Profile("listener")
    record Listener(JdbcTemplate database) {
        @KafkaListener(topics = "${KAFKA_TOPIC}", groupId = "${KAFKA_GROUP}")
        void on(String order) {
            insert(database, order);
        }
    }

    @Bean
    @Profile("listener & patient")
    DefaultErrorHandler errorHandler() {
        return new DefaultErrorHandler(new FixedBackOff(1000, FixedBackOff.UNLIMITED_ATTEMPTS));
    }

    @Bean
    @Profile("stream")
    Consumer<String> insertion(JdbcTemplate database) {
        return order -> insert(database, order);
    }
}
