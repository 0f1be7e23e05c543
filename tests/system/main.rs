//! Whole-system tests: real `latchd` processes, sockets and files.

mod harness;

mod acls;
mod balancer;
mod barriers;
mod bench;
mod cli_holds;
mod cli_recipes;
mod cli_shell;
mod cli_tree;
mod cluster;
mod config;
mod counters;
mod credentials;
mod discovery_client;
mod durability;
mod gray;
mod import;
mod latch;
mod lock;
mod lock_kinds;
mod logs;
mod oversight;
mod port;
mod presence;
mod queue;
mod refusals;
mod registry;
mod retries;
mod sessions;
mod soak;
mod tree;
mod watches;
mod web;
mod zookeeper;
