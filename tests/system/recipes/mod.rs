//! Each recipe, through the Rust client.

mod balancer;
mod barriers;
mod config;
mod config_rollout;
mod config_schema;
mod counters;
mod discovery_client;
mod gray;
mod guards;
mod health;
mod latch;
mod lock;
mod lock_admin;
mod lock_kinds;
mod presence;
mod queue;
mod registry;
mod resent;
