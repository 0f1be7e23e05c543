// Keeps a lock, a leadership, a registration or a pick: all four Hold calls work alike.

const HEARTBEAT_MS = 2000;

/**
 * Runs `work` with the grant, and then releases it. If the hold is lost first, the signal is
 * aborted and this fails.
 *
 * @param {import("@grpc/grpc-js").ClientDuplexStream<any, any>} call
 * @param {object} first
 * @param {(grant: any, lost: AbortSignal) => Promise<void>} work
 */
export async function hold(call, first, work) {
  const [start, lost] = [performance.now(), new AbortController()];
  const elapsed = () => Math.floor(performance.now() - start);
  const expire = () => call.destroy(new Error("no heartbeat was answered in time"));
  let [validUntil, isDone] = [0, false];
  /** @type {NodeJS.Timeout | undefined} */ let deadline;
  /** @type {Promise<void> | undefined} */ let working;

  call.write(first);
  // The id says when it was sent, which is what its validity counts from.
  const beating = setInterval(() => call.write({ heartbeat: { id: elapsed() } }), HEARTBEAT_MS);
  const release = () => {
    isDone = true;
    if (!lost.signal.aborted) call.write({ release: {} });
  };
  try {
    for await (const reply of call) {
      const validity = reply.session?.validity ?? reply.validity;
      if (validity) {
        validUntil = Number(validity.id) + validity.validForMs;
        clearTimeout(deadline);
        deadline = setTimeout(expire, validUntil - elapsed());
      } else if (!["waiting", "asked"].includes(reply.event) && elapsed() < validUntil) {
        working = work(reply[reply.event], lost.signal);
        working.then(release, release);
      }
    }
    if (!isDone) throw new Error("it was released by another call");
  } catch (why) {
    lost.abort(why);
    call.cancel();
    throw why;
  } finally {
    clearInterval(beating);
    clearTimeout(deadline);
  }
  await working;
}
