import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Bounds a topic's own settings, as a hosted cluster does. */
public class BoundsPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        require(topic, "max.message.bytes", 0, 8 << 20);
        require(topic, "segment.bytes", 100 << 20, Long.MAX_VALUE);
        require(topic, "segment.ms", 14_400_000, Long.MAX_VALUE);
    }

    private static void require(RequestMetadata topic, String name, long least, long most) {
        String value = topic.configs().get(name);
        if (value != null && !topic.topic().startsWith("__") && (Long.parseLong(value) < least || Long.parseLong(value) > most)) {
            throw new PolicyViolationException("not here");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
