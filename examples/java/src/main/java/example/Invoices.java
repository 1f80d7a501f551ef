package example;

import java.util.Collections;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import tools.jackson.databind.json.JsonMapper;

/**
 * Kafka Streams on its defaults, with an invoice for each item of an order. Its arguments are the brokers, the topic,
 * the group and the output topic.
 */
public final class Invoices {
    private Invoices() {}

    private static int quantity(String order) {
        return JsonMapper.shared().readTree(order).get("quantity").asInt();
    }

    public static void main(String[] args) {
        StreamsBuilder topology = new StreamsBuilder();
        topology.stream(args[1], Consumed.with(Serdes.String(), Serdes.String()))
                .filter((key, order) -> quantity(order) > 0)
                .flatMapValues(order -> Collections.nCopies(quantity(order), "{\"invoice\":" + order + "}"))
                .to(args[3]);
        StreamsConfig settings = new StreamsConfig(Map.of(
                "bootstrap.servers", args[0],
                "application.id", args[2],
                "default.value.serde", Serdes.StringSerde.class));
        KafkaStreams streams = new KafkaStreams(topology.build(), settings);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
