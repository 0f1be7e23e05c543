//! The commands of each recipe.

pub mod barrier;
pub mod config;
pub mod counter;
pub mod elect;
pub mod group;
pub mod lock;
pub mod lock_admin;
pub mod queue;
pub mod service;
pub mod template;
mod xds_bootstrap;
