/**
 * The client's end of the pipeline: the session, its deadline, and three shapes of call. It knows no recipe,
 * and is not part of the API.
 *
 * <p>A client's state belongs to one event loop, which must never block or run a user's code. Other threads
 * reach it through queues and atomics, never through a lock: a lock that is passed to a virtual thread with
 * no free carrier would stop the heartbeats.
 */
package latchd.engine;
