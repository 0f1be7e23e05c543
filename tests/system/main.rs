//! Whole-system tests: real `latchd` processes, sockets and files.

mod harness;
