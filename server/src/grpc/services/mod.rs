//! One file a service: each turns requests into a recipe's plans, and its results into replies.

mod balancer;
mod cluster;
mod config;
mod import;
mod latch;
mod lock;
mod registry;
mod tree;
mod tree_watch;

pub(crate) use self::cluster::cluster_status;
use super::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    balancer::add(routes);
    cluster::add(routes);
    config::add(routes);
    import::add(routes);
    latch::add(routes);
    lock::add(routes);
    registry::add(routes);
    tree::add(routes);
    tree_watch::add(routes);
}
