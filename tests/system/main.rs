//! Whole-system tests: real `latchd` processes, sockets and files.

mod harness;

mod acls;
mod balancer;
mod bench;
mod cli_holds;
mod cli_recipes;
mod cli_shell;
mod cli_tree;
mod cluster;
mod config;
mod credentials;
mod durability;
mod import;
mod latch;
mod lock;
mod logs;
mod port;
mod refusals;
mod registry;
mod sessions;
mod soak;
mod tree;
mod watches;
mod web;
mod zookeeper;
