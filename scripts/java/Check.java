import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Has the client check the settings on standard input, without connecting to anything. */
public final class Check {
    private Check() { }

    public static void main(String[] arguments) throws IOException {
        Properties settings = new Properties();
        settings.load(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        settings.put("group.id", "check");
        settings.put("key.deserializer", ByteArrayDeserializer.class);
        settings.put("value.deserializer", ByteArrayDeserializer.class);
        // Only a share consumer takes these, and it would connect at once.
        settings.keySet().removeIf(key -> key.toString().startsWith("share."));
        try {
            new ConsumerConfig(settings);
            // Under the other protocol a thread would connect at once.
            settings.put("group.protocol", "classic");
            settings.remove("group.remote.assignor");
            new KafkaConsumer<byte[], byte[]>(settings);
        } catch (RuntimeException error) {
            System.err.println(Harness.causes(error));
            System.exit(1);
        }
        System.exit(0);
    }
}
