import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;

/** Refuses every change to a throttle list of a topic whose name begins with "managed", as hosted services do. */
public class NoThrottlesPolicy implements AlterConfigPolicy {
  public void validate(RequestMetadata request) {
    if (request.resource().name().startsWith("managed")
        && request.configs().keySet().stream().anyMatch(key -> key.contains("throttled"))) {
      throw new PolicyViolationException("Throttles are managed by the provider.");
    }
  }

  public void configure(Map<String, ?> configs) {}

  public void close() {}
}
