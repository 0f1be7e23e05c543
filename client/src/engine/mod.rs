//! One session on one pipelined stream, generic over methods: unary calls, holds and subscriptions.
//!
//! Callers put calls in the `table`. The connection pulls them out in batches, and the `driver`
//! task hands replies back, sends heartbeats and reconnects. The engine knows no recipe.

mod call;
mod clock;
mod driver;
mod feed;
mod handle;
mod hold;
mod hold_listener;
mod kept;
mod pending;
mod servers;
mod settings;
mod shared;
mod state;
mod subscription;
mod table;
mod tls;
mod transport;

pub(crate) use self::call::Repeat;
pub(crate) use self::clock::system_clock;
pub(crate) use self::handle::Engine;
pub use self::hold::{Guard, Ticket};
pub use self::hold_listener::HoldState;
pub(crate) use self::hold_listener::milliseconds;
pub(crate) use self::kept::{Kept, RETRY_PAUSE, is_passing};
pub use self::pending::Pending;
pub(crate) use self::servers::{Servers, request};
pub(crate) use self::settings::{Connector, DEFAULT_SESSION_TIMEOUT, Settings};
pub use self::subscription::Subscription;
pub use self::tls::Tls;
pub use self::transport::{Inbound, Outbound, Transport};
