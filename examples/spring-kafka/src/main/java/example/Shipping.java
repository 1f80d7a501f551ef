package example;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.core.env.Environment;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaOperations;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import tools.jackson.databind.json.JsonMapper;

/** Under the profile `api`, each order is sent to the HTTP API at ORDERS_API. */
@Configuration
@Profile("api")
class Shipping {
    private final HttpClient client = HttpClient.newHttpClient();
    private final String api;
    private final boolean waits;

    Shipping(@Value("${orders.api}") String api, Environment environment) {
        this.api = api;
        this.waits = !environment.matchesProfiles("unawaited");
    }

    @KafkaListener(topics = "${orders.topic}")
    void on(String order) throws IOException, InterruptedException {
        long id = JsonMapper.shared().readTree(order).get("id").asLong();
        HttpRequest request = HttpRequest.newBuilder(URI.create(api + "/shipments/" + id))
                .PUT(HttpRequest.BodyPublishers.ofString(order))
                .build();
        if (!waits) {
            client.sendAsync(request, BodyHandlers.discarding());
        } else if (client.send(request, BodyHandlers.discarding()).statusCode() != 200) {
            throw new IOException("order " + id + " was not shipped");
        }
    }

    /** The profile `fixed` has all of its addresses and names in application-fixed.yml. */
    @Bean
    @Profile("fixed")
    static ServerSocket health(@Value("${orders.health-port}") int port) throws IOException {
        return new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
    }

    /** Without this, Spring tries a record ten times, logs it and commits it. */
    @Bean
    @Profile("dead-letters")
    static DefaultErrorHandler errorHandler(KafkaOperations<?, ?> kafka) {
        return new DefaultErrorHandler(new DeadLetterPublishingRecoverer(kafka));
    }
}
