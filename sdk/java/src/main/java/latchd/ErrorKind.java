package latchd;

/** The cause of a {@link LatchdException}. The names are those of the gRPC contract. */
public enum ErrorKind {
    /** The node, or its parent, does not exist. */
    NO_NODE,
    /** The node exists already. */
    NODE_EXISTS,
    /** The node has children. Delete them first, or delete recursively. */
    NOT_EMPTY,
    /** The version or revision is not the one expected. Read again. */
    BAD_VERSION,
    /** The path or name is malformed. */
    BAD_PATH,
    /** An argument or a setting is malformed. */
    BAD_ARGUMENT,
    /** The ACL is malformed, or names the caller when the caller is not logged in. */
    INVALID_ACL,
    /** The node's ACL does not allow this. */
    NO_AUTH,
    /** The server refused the credentials. */
    AUTH_FAILED,
    /** The server wants credentials: see {@link Builder#digest}. */
    AUTH_REQUIRED,
    /** A value, a request or a reply is over the limit that the message names. */
    TOO_LARGE,
    /** A count is at the limit that the message names. */
    LIMIT,
    /** The hold that guards this write has passed on. */
    FENCED,
    /** The history no longer has that revision. */
    NO_REVISION,
    /** An ephemeral node cannot have children. */
    NO_CHILDREN_FOR_EPHEMERALS,
    /** The service has no instance. */
    NO_INSTANCE,
    /** Another holds it, and the wait ran out. */
    NOT_ACQUIRED,
    /** The path is in use as another kind of lock. The message says which. */
    WRONG_KIND,
    /** The semaphore or the double barrier is in use with another size. */
    WRONG_SIZE,
    /** An owner that reads cannot also write. Release the read lock first. */
    UPGRADE_REFUSED,
    /** The queue is at the bound that the put named. */
    QUEUE_FULL,
    /** The config has no gray release under way. */
    NO_GRAY_RELEASE,
    /** The value does not fit its config's schema. The message has the line and the cause. */
    BAD_VALUE,
    /** The config changed while a value was being checked against its schema. Send the request again. */
    SCHEMA_RACE,
    /** This is an admin call: log in as the admin. */
    NOT_ADMIN,
    /** The session has no such hold. */
    NOT_HOLDER,
    /** Someone deleted or replaced the hold's node. */
    LOST,
    /** The session ended, or could not be renewed in time. The client goes on with a new one. */
    SESSION_EXPIRED,
    /** This needs a session, and the client was built without one. */
    NO_SESSION,
    /** The server's disk is full. */
    DISK_FULL,
    /** It was not applied before the connection broke, and later requests were. */
    OVERTAKEN,
    /** The member is starting, or catching up. */
    NOT_READY,
    /** The member cannot reach a majority. */
    NO_QUORUM,
    /** The server cannot tell whether the write took effect. */
    OUTCOME_UNKNOWN,
    /** The connection broke. */
    CONNECTION_LOST,
    /** No member served the client within the connect timeout. */
    UNAVAILABLE,
    /** The client was closed. */
    CLOSED,
    /** The server's reply could not be decoded. */
    BAD_REPLY,
    /** The thread was interrupted while it waited. Its interrupt status is set. */
    INTERRUPTED,
    /** A cause that this version does not know: see {@link LatchdException#reason}. */
    OTHER
}
