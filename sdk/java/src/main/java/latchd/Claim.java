package latchd;

import latchd.engine.Engine;
import latchd.engine.HoldCall;
import latchd.v1.Types.Grant;

/** A lock, permits or a leadership that is held. */
public sealed class Claim extends Hold permits WriteClaim {
    private final Fence fence;
    private final String node;

    Claim(Engine engine, HoldCall call, String fencePath, Grant grant) {
        super(engine, call);
        this.fence = new Fence(fencePath, grant.getToken());
        this.node = grant.getNode();
    }

    /** For the only holder of a path, whose fence names that path. */
    static Caller.Holder<Claim> alone(Engine engine, String path) {
        return call -> bytes -> new Claim(engine, call, path, Grant.parseFrom(bytes));
    }

    /** For one of several holders, whose fence names its own node. */
    static Caller.Holder<Claim> amongOthers(Engine engine) {
        return call -> bytes -> {
            var grant = Grant.parseFrom(bytes);
            return new Claim(engine, call, grant.getNode(), grant);
        };
    }

    /**
     * The fencing token: higher than that of every earlier exclusive grant on the path. Give it to the
     * resource that you protect, and have that refuse any lower one from then on.
     */
    public long token() {
        return fence.token();
    }

    /** The option that guards a write to latchd itself. */
    public Fence fence() {
        return fence;
    }

    /** The znode that stands for the claim. */
    public String node() {
        return node;
    }

    @Override
    public String toString() {
        return "Claim[node=" + node + ", token=" + token() + ", " + state() + "]";
    }
}
