package latchd;

import latchd.engine.Engine;
import latchd.engine.HoldCall;

/** An instance, and one unit of load on it. Closing it takes the load off. */
public final class Pick extends Hold {
    private final Instance instance;

    Pick(Engine engine, HoldCall call, Instance instance) {
        super(engine, call);
        this.instance = instance;
    }

    /** The instance that was picked. */
    public Instance instance() {
        return instance;
    }
}
