//! Several members: how they form a cluster, change it, and outlive each other.

mod backup;
mod failover;
mod forming;
mod linearizability;
mod load;
mod members;
mod network;
mod partition;
mod stub;
mod trust;
mod unary_waits;
mod upgrade;
mod zookeeper;
