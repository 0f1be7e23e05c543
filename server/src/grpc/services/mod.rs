//! One file a service: each turns requests into a recipe's plans, and its results into replies.

mod backup;
mod balancer;
mod barrier;
mod cluster;
mod config;
mod config_diff;
mod config_feed;
mod config_schema;
mod config_subscribers;
mod counter;
mod group;
mod import;
mod latch;
mod lease;
mod lock;
mod lock_admin;
mod queue;
mod registry;
mod session;
mod tree;
mod tree_copy;
mod tree_delete;
mod tree_watch;

pub(crate) use self::cluster::cluster_status;
use super::routes::Routes;
use crate::subscribers::Subscribers;

pub(super) fn add(routes: &mut Routes) {
    backup::add(routes);
    balancer::add(routes);
    barrier::add(routes);
    cluster::add(routes);
    config::add(routes);
    config_diff::add(routes);
    config_schema::add(routes);
    let subscribers = Subscribers::start(&routes.context);
    config_feed::add(routes, subscribers.clone());
    config_subscribers::add(routes, &subscribers);
    counter::add(routes);
    group::add(routes);
    import::add(routes);
    latch::add(routes);
    lease::add(routes);
    lock::add(routes);
    lock_admin::add(routes);
    queue::add(routes);
    registry::add(routes);
    session::add(routes);
    tree::add(routes);
    tree_delete::add(routes);
    tree_watch::add(routes);
}
