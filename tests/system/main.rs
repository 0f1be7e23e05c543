//! Whole-system tests: real `latchd` processes, sockets and files.

mod harness;

mod access;
mod cli;
mod cluster;
mod limits;
mod protocols;
mod recipes;
mod sessions;
mod soak;
mod storage;
mod tree;
mod xds;
