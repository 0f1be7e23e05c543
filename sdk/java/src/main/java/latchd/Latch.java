package latchd;

import java.util.List;
import java.util.Optional;
import latchd.v1.LatchOuterClass.CampaignRequest;
import latchd.v1.LatchOuterClass.GetLeaderRequest;
import latchd.v1.LatchOuterClass.GetLeaderResponse;
import latchd.v1.LatchOuterClass.HandOverRequest;
import latchd.v1.LatchOuterClass.ObserveRequest;
import latchd.v1.LatchOuterClass.ObserveResponse;

/** An election, by its path. The candidate that came first leads. */
public final class Latch {
    private final Caller caller;
    private final String path;

    Latch(Caller caller, String path) {
        this.caller = caller;
        this.path = path;
    }

    /**
     * Stands as {@code id}, and waits until elected. Closing the result resigns.
     *
     * @param options maxWait, delay, an ACL
     */
    public Claim campaign(String id, Option... options) {
        return stand(id, options).granted();
    }

    /** Stands as {@code id} now, to wait for the election later. */
    public Ticket<Claim> stand(String id, Option... options) {
        var request = CampaignRequest.newBuilder().setPath(path).setId(id);
        return caller.hold("Latch/Campaign", request, Claim.alone(caller.engine(), path), options);
    }

    /**
     * Makes the candidate {@code to} the next leader, and asks the present one to resign, which that hears
     * through {@link Hold#asked}.
     */
    public void handOver(String to) {
        caller.write("Latch/HandOver", HandOverRequest.newBuilder().setPath(path).setTo(to), Decoder.NOTHING);
    }

    /** The leader, if there is a candidate. Its label is its id, and its token names its term. */
    public Optional<Claimant> leader() {
        GetLeaderResponse now = read();
        return now.hasLeader() ? Optional.of(Claimant.of(now.getLeader())) : Optional.empty();
    }

    /** The first 10,000 candidates in order, the leader first. */
    public List<Claimant> participants() {
        return read().getParticipantsList().stream().map(Claimant::of).toList();
    }

    /** The present leader, then each change of leader. */
    public Subscription<Optional<Claimant>> observe() {
        return caller.subscribe("Latch/Observe", ObserveRequest.newBuilder().setPath(path), bytes -> {
            var now = ObserveResponse.parseFrom(bytes);
            return now.hasLeader() ? Optional.of(Claimant.of(now.getLeader())) : Optional.empty();
        });
    }

    private GetLeaderResponse read() {
        var request = GetLeaderRequest.newBuilder().setPath(path);
        return caller.read("Latch/GetLeader", request, GetLeaderResponse::parseFrom);
    }
}
