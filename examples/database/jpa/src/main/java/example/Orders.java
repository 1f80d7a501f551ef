package example;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.data.repository.CrudRepository;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.stereotype.Component;
import org.springframework.util.backoff.FixedBackOff;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;

/** Saves each order with Spring Data JPA. With the profile `patient`, it never gives up on the database. */
@SpringBootApplication
public class Orders {
    public static void main(String[] args) {
        SpringApplication.run(Orders.class, args);
    }

    @Component
    record Listener(OrderRepository orders) {
        @KafkaListener(topics = "${KAFKA_TOPIC}", groupId = "${KAFKA_GROUP}")
        void on(String json) {
            Purchase order = new Purchase();
            order.id = JsonMapper.shared().readTree(json).get("id").asLong();
            orders.save(order);
        }
    }

    @Bean
    @Profile("patient")
    DefaultErrorHandler errorHandler() {
        var handler = new DefaultErrorHandler(new FixedBackOff(1000, FixedBackOff.UNLIMITED_ATTEMPTS));
        handler.addNotRetryableExceptions(JacksonException.class);
        return handler;
    }
}

@Entity
@Table(name = "orders")
class Purchase {
    @Id
    Long id;
}

interface OrderRepository extends CrudRepository<Purchase, Long> {}
