//! Config: a node's earlier values, a gray release of its next, and the schema that they must fit.

mod state;
mod steps;

pub(crate) use self::state::ConfigState;
pub use self::state::{Format, GrayRelease, Note, Revision, Schema};
pub use self::steps::ConfigStep;
pub(crate) use self::steps::start_history;
