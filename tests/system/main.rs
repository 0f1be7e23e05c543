//! Whole-system tests: real `latchd` processes, sockets and files.

mod harness;
mod port;
mod zookeeper;
