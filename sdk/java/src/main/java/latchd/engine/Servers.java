package latchd.engine;

import java.util.ArrayList;
import java.util.List;

/** The members that the client knows: the seeds, then those that it has learned. */
final class Servers {
    private static final int MAX_LEARNED = 256;

    private final Settings settings;
    private final List<Address> addresses;
    private List<String> learned = List.of();
    private int turn;

    Servers(Settings settings) {
        this.settings = settings;
        this.addresses = new ArrayList<>(settings.seeds());
    }

    List<Address> all() {
        return addresses;
    }

    Address next() {
        int index = turn % addresses.size();
        turn = index + 1;
        return addresses.get(index);
    }

    /** Takes the members that {@code source} names, in place of those learned before. */
    void learn(Address source, List<String> members) {
        if (!settings.learnsMembers() || members.isEmpty() || members.equals(learned)) {
            return;
        }
        learned = members;
        addresses.subList(settings.seeds().size(), addresses.size()).clear();
        for (String member : members.subList(0, Math.min(members.size(), MAX_LEARNED))) {
            // Another machine's loopback address would lead to this machine.
            Address.parse(member)
                    .filter(address -> !addresses.contains(address))
                    .filter(address -> source.isLocal() || !address.isLocal())
                    .ifPresent(addresses::add);
        }
    }
}
