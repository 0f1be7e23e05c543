package latchd;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import latchd.v1.TreeOuterClass.WatchResponse;

/**
 * The events of one or more whole writes, or a whole fresh state.
 *
 * @param reset forget what you knew: the events are the present state, as creations
 * @param events in order, without the nodes that the caller may not read
 * @param zxid everything up to here has been delivered, and {@link Option#afterZxid} resumes from it
 */
public record Changes(boolean reset, List<Event> events, long zxid) {
    /** Gathers the messages of each update. */
    static final class Fold implements Decoder<Changes> {
        private boolean reset;
        private List<Event> events = new ArrayList<>();

        @Override
        public Changes parse(ByteString response) throws InvalidProtocolBufferException {
            var part = WatchResponse.parseFrom(response);
            if (part.getReset()) {
                reset = true;
                events.clear();
            }
            part.getEventsList().forEach(event -> events.add(Event.of(event)));
            if (part.getZxid() == 0) {
                return null;
            }
            var whole = new Changes(reset, Collections.unmodifiableList(events), part.getZxid());
            reset = false;
            events = new ArrayList<>();
            return whole;
        }
    }
}
