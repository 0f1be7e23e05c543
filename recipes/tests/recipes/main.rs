//! The recipes against the real state machine: scripts with their output, and random runs against models.

mod barriers;
mod drains;
mod locks;
mod queue;
mod scripts;
mod services;
mod stale_plans;
mod values;
mod waiter;
mod world;
