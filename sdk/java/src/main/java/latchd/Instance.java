package latchd;

import java.util.HashMap;
import java.util.Map;
import latchd.v1.RegistryOuterClass;

/**
 * An instance of a service. Start with {@link #at}.
 *
 * @param id unique within its service
 * @param address {@code host:port}
 * @param weight its share of the load
 * @param load from {@link Service#instances}: the picks that it carries, plus the load that it last reported
 * @param persistent it belongs to no session
 * @param draining it should get no new work
 * @param unhealthy why its check fails, or empty; see {@link Service#includeUnhealthy}
 */
public record Instance(
        String id,
        String address,
        Map<String, String> metadata,
        int weight,
        int load,
        boolean persistent,
        boolean draining,
        String unhealthy) {
    /** Copies the metadata. */
    public Instance {
        metadata = Map.copyOf(metadata);
    }

    /** An instance at {@code host:port}, with that as its id, no metadata, and a weight of 1. */
    public static Instance at(String address) {
        return new Instance(address, address, Map.of(), 1, 0, false, false, "");
    }

    /** This instance under another id. */
    public Instance withId(String other) {
        return new Instance(other, address, metadata, weight, load, persistent, draining, unhealthy);
    }

    /** This instance with another weight. */
    public Instance withWeight(int other) {
        Fields.atLeast(1, "weight", other);
        return new Instance(id, address, metadata, other, load, persistent, draining, unhealthy);
    }

    /** This instance with one more entry of metadata. */
    public Instance withMetadata(String key, String value) {
        Map<String, String> more = new HashMap<>(metadata);
        more.put(key, value);
        return new Instance(id, address, more, weight, load, persistent, draining, unhealthy);
    }

    static Instance of(RegistryOuterClass.Instance wire) {
        return new Instance(
                wire.getId(),
                wire.getAddress(),
                wire.getMetadataMap(),
                wire.getWeight(),
                wire.getLoad(),
                wire.getPersistent(),
                wire.getDraining(),
                wire.getUnhealthy());
    }

    RegistryOuterClass.Instance.Builder toWire() {
        return RegistryOuterClass.Instance.newBuilder()
                .setId(id)
                .setAddress(address)
                .putAllMetadata(metadata)
                .setWeight(weight)
                .setDraining(draining)
                .setUnhealthy(unhealthy);
    }
}
