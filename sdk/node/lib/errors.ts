/** What became of a request that failed. */
export type Outcome =
  /** It changed nothing, and the same request would be refused again. */
  | "REJECTED"
  /** It changed nothing, and is safe to send again. */
  | "NOT_APPLIED"
  /** It may have taken effect. Read before you write again. */
  | "UNKNOWN";

/** A request failed, or a hold was lost. Each reason that this version knows has a subclass. */
export class LatchdError extends Error {
  /** The cause as the gRPC contract spells it, such as `NO_NODE`. */
  readonly reason: string;
  /** What became of the request. */
  readonly outcome: Outcome;

  constructor(message: string, reason: string, outcome: Outcome) {
    super(message);
    this.reason = reason;
    this.outcome = outcome;
  }

  override get name(): string {
    return this.constructor.name;
  }
}

/** The node, or its parent, does not exist. */
export class NoNodeError extends LatchdError {}

/** The node exists already. */
export class NodeExistsError extends LatchdError {}

/** The node has children. Delete them first, or delete recursively. */
export class NotEmptyError extends LatchdError {}

/** The version or revision is not the one expected. Read again. */
export class BadVersionError extends LatchdError {}

/** The path or name is malformed. */
export class BadPathError extends LatchdError {}

/** An argument or a setting is malformed. */
export class BadArgumentError extends LatchdError {}

/** The ACL is malformed, or names the caller when the caller is not logged in. */
export class InvalidAclError extends LatchdError {}

/** The node's ACL does not allow this. */
export class NoAuthError extends LatchdError {}

/** The server refused the credentials. */
export class AuthFailedError extends LatchdError {}

/** The server wants credentials: see the `logins` option. */
export class AuthRequiredError extends LatchdError {}

/** A value, a request or a reply is over the limit that the message names. */
export class TooLargeError extends LatchdError {}

/** A count is at the limit that the message names. */
export class LimitError extends LatchdError {}

/** The hold that guards this write has passed on. */
export class FencedError extends LatchdError {}

/** The history no longer has that revision. */
export class NoRevisionError extends LatchdError {}

/** An ephemeral node cannot have children. */
export class NoChildrenForEphemeralsError extends LatchdError {}

/** The service has no instance. */
export class NoInstanceError extends LatchdError {}

/** Another holds it, and the wait ran out. */
export class NotAcquiredError extends LatchdError {}

/** The path is in use as another kind of lock. The message says which. */
export class WrongKindError extends LatchdError {}

/** The semaphore or the double barrier is in use with another size. */
export class WrongSizeError extends LatchdError {}

/** An owner that reads cannot also write. Release the read lock first. */
export class UpgradeRefusedError extends LatchdError {}

/** The queue is at the bound that the put named. */
export class QueueFullError extends LatchdError {}

/** The config has no gray release under way. */
export class NoGrayReleaseError extends LatchdError {}

/** The value does not fit its config's schema. The message has the line and the cause. */
export class BadValueError extends LatchdError {}

/** The config changed while a value was being checked against its schema. Send the request again. */
export class SchemaRaceError extends LatchdError {}

/** This is an admin call: log in as the admin. */
export class NotAdminError extends LatchdError {}

/** The session has no such hold. */
export class NotHolderError extends LatchdError {}

/** Someone deleted or replaced the hold's node. */
export class LostError extends LatchdError {}

/** The session ended, or could not be renewed in time. The client goes on with a new one. */
export class SessionExpiredError extends LatchdError {}

/** This needs a session, and the client has the `withoutSession` option. */
export class NoSessionError extends LatchdError {}

/** The server's disk is full. */
export class DiskFullError extends LatchdError {}

/** It was not applied before the connection broke, and later requests were. */
export class OvertakenError extends LatchdError {}

/** The member is starting, or catching up. */
export class NotReadyError extends LatchdError {}

/** The member cannot reach a majority. */
export class NoQuorumError extends LatchdError {}

/** The server cannot tell whether the write took effect. */
export class OutcomeUnknownError extends LatchdError {}

/** The connection broke. */
export class ConnectionLostError extends LatchdError {}

/** No member served the client within the connect timeout. */
export class UnavailableError extends LatchdError {}

/** The client was closed. */
export class ClosedError extends LatchdError {}

/** The server's reply could not be decoded. */
export class BadReplyError extends LatchdError {}
