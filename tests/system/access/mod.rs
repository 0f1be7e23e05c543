//! Every operation, on every protocol, against every permission.

mod calls;
mod grpc;
mod pages;
mod rows;
mod sessions;
mod zookeeper;

use latchd_client::{Acl, Client};

use crate::harness::Cluster;

const ALL: &str = "rwcda";
const ADMIN: &str = "super:open-sesame";
const STRANGER: &str = "app:app";
/// Is in every value that READ protects.
const SECRET: &str = "hush-hush";

async fn guarded_node(settings: &str) -> (Cluster, Client) {
    let own = "latchd.adminPassword=open-sesame\nlatchd.requireAuth=true\nlatchd.users=app:app\nmaxSessionTimeout=1h\n";
    let mut node = Cluster::configure(1, &format!("{own}{settings}"));
    node.member(1).spawn();
    let admin = node.builder().digest("super", "open-sesame").connect().await.unwrap();
    (node, admin)
}

/// What to try for an operation that needs all of some letters, such as `rc`, or one of them, as in
/// `r|a`: each set of permissions, and whether it is enough.
fn trials(needs: &str) -> Vec<(String, bool)> {
    let all_but = ALL.chars().map(|missing| ALL.replace(missing, ""));
    let mut sets: Vec<_> =
        all_but.chain([String::new()]).chain(needs.split('|').map(str::to_owned)).collect();
    sets.sort();
    sets.dedup();
    let is_enough =
        |set: &str| needs.split('|').any(|letters| letters.chars().all(|letter| set.contains(letter)));
    sets.into_iter().map(|set| (set.clone(), is_enough(&set))).collect()
}

/// Gives everyone these permissions, and no others, on all that goes by this name.
async fn permit(admin: &Client, name: &str, permissions: &str) {
    let acl: Acl = format!("world:anyone:{permissions}").parse().unwrap();
    for top in ["", "/config", "/services"].map(|root| format!("{root}/{name}")) {
        let Ok(below) = admin.list(&top).recursive().await else { continue };
        for path in below.names.iter().map(|name| format!("{top}/{name}")).chain([top.clone()]) {
            admin.set_acl(path, acl.clone()).await.unwrap();
        }
    }
}

fn shows_secret(bytes: &[u8]) -> bool {
    bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes())
}
