//! What a member accepts, refuses and logs, on each protocol.

mod credentials;
mod curl;
mod grpc_transport;
mod json;
mod logs;
mod parsers;
mod port;
mod refusals;
mod web;
mod zookeeper;
