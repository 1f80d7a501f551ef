package example;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import tools.jackson.databind.json.JsonMapper;

/** Kafka Streams inserts each order. With the argument `replace-thread`, it replaces a thread that fails. */
public final class Orders {
    private static Connection database;

    private Orders() {}

    private static void insert(String order) {
        try {
            if (database == null || database.isClosed()) {
                database = DriverManager.getConnection(System.getenv("JDBC_URL"));
            }
            try (PreparedStatement insert = database.prepareStatement("INSERT INTO orders VALUES (?)")) {
                insert.setLong(1, JsonMapper.shared().readTree(order).get("id").asLong());
                insert.execute();
            }
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    public static void main(String[] args) {
        StreamsBuilder topology = new StreamsBuilder();
        topology.stream(System.getenv("KAFKA_TOPIC"), Consumed.with(Serdes.String(), Serdes.String()))
                .foreach((key, order) -> insert(order));
        StreamsConfig settings = new StreamsConfig(Map.of(
                "bootstrap.servers", System.getenv("KAFKA_BROKERS"),
                "application.id", System.getenv("KAFKA_GROUP")));
        KafkaStreams streams = new KafkaStreams(topology.build(), settings);
        if (args.length > 0 && args[0].equals("replace-thread")) {
            streams.setUncaughtExceptionHandler(error -> StreamThreadExceptionResponse.REPLACE_THREAD);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
