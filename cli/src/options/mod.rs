//! The flags that several commands share.

pub mod connection;
pub mod flags;
pub mod subscriber;
