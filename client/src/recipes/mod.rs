//! One module for each recipe. They name requests and wrap replies: every decision is the server's.

pub mod balancer;
pub mod barrier;
pub mod claim;
pub mod config;
mod config_file;
pub mod config_update;
pub mod counter;
pub mod delegated_check;
pub mod discovery;
pub mod group;
pub mod health;
pub mod latch;
pub mod lock;
pub mod lock_admin;
mod name;
pub mod queue;
pub mod read_write;
pub mod registry;
pub mod roster;
pub mod selector;
