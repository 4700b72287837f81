import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/**
 * Refuses what hosted services do: throttle lists, here on topics whose names begin with "managed", and the keys that
 * MSK Express keeps to itself, here on our own topics.
 */
public class HostedPolicy implements AlterConfigPolicy, CreateTopicPolicy {
  private static final Set<String> PROTECTED =
      Set.of("min.insync.replicas", "unclean.leader.election.enable", "segment.bytes");

  public void validate(AlterConfigPolicy.RequestMetadata request) {
    check(request.resource().name(), request.configs().keySet());
  }

  public void validate(CreateTopicPolicy.RequestMetadata request) {
    check(request.topic(), request.configs().keySet());
    // Like many a real policy, these two take no heed of requests that have an assignment, and so no counts.
    if (request.topic().startsWith("few") && request.numPartitions() != null && request.numPartitions() > 4) {
      throw new PolicyViolationException("At most 4 partitions.");
    }
    if (request.topic().startsWith("counted") && request.numPartitions() < 1) {
      throw new PolicyViolationException("At least 1 partition.");
    }
  }

  private static void check(String topic, Set<String> keys) {
    if (topic.startsWith("managed") && keys.stream().anyMatch(key -> key.contains("throttled"))) {
      throw new PolicyViolationException("Throttles are managed by the provider.");
    }
    if (topic.startsWith("_ballast") && keys.stream().anyMatch(PROTECTED::contains)) {
      throw new PolicyViolationException("These configs are managed by the provider.");
    }
  }

  public void configure(Map<String, ?> configs) {}

  public void close() {}
}
