package latchd.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import latchd.Outcome;
import latchd.v1.SessionOuterClass.Reply;
import latchd.v1.TreeOuterClass.SetRequest;
import org.junit.jupiter.api.Test;

class TableTest {
    private final Table table = new Table();

    private CompletableFuture<Answer> write(int size) {
        var answer = new CompletableFuture<Answer>();
        var request = SetRequest.newBuilder().setData(ByteString.copyFrom(new byte[size])).build();
        table.insert(new UnaryCall("Tree/Set", request, UnaryCall.Repeat.IN_SESSION, answer));
        return answer;
    }

    private void answer(long id) {
        table.receive(Reply.newBuilder().setId(id).build(), null);
    }

    private List<Long> drain() {
        List<Long> ids = new ArrayList<>();
        while (table.hasUnsent()) {
            var batch = table.nextBatch().build();
            assertTrue(batch.getSerializedSize() <= 4 << 20);
            batch.getCallsList().forEach(call -> ids.add(call.getId()));
        }
        return ids;
    }

    @Test
    void queuedCallsShareOneMessage() {
        List.of(1, 2, 3).forEach(this::write);
        assertEquals(3, table.nextBatch().getCallsCount());
    }

    @Test
    void aNewStreamCarriesExactlyTheUnansweredCallsInOrder() {
        List.of(1 << 20, 3 << 20, 10, 1 << 20, 10).forEach(this::write);
        drain();
        List.of(1L, 4L).forEach(this::answer);
        table.rewind();
        assertEquals(List.of(2L, 3L, 5L), drain());
        assertEquals(2, table.nextBatch().getAnsweredBelow());
    }

    @Test
    void oneUnansweredWriteHoldsTheWindow() {
        for (int count = 0; count < Table.WINDOW + 5; count++) {
            write(0);
        }
        drain().stream().skip(1).forEach(this::answer);
        assertEquals(List.of(), drain());
        answer(1);
        assertEquals(5, drain().size());
    }

    @Test
    void onlyAWriteThatWasSentHasAnUnknownOutcome() {
        var sent = write(0);
        drain();
        var queued = write(0);
        table.fail(Failure.CLOSED, _ -> true);
        assertEquals(Outcome.UNKNOWN, sent.join().failure().outcome());
        assertEquals(Outcome.NOT_APPLIED, queued.join().failure().outcome());
    }
}
