use super::{ADMIN, ALL, SECRET, STRANGER, guarded_node, permit, shows_secret, trials};
use crate::harness::Cluster;
use crate::harness::wire::{
    EVENT, NO_AUTH, Wire, add_watch, int, log_in, multi, new_node, request, sized, world,
};

const UNIMPLEMENTED: i32 = -6;
const RECONFIG: i32 = 16;
/// `auth`, `sasl` and `closeSession`, which concern only the connection.
const OWN_AFFAIRS: [i32; 3] = [100, 102, -11];

/// What each request needs on `path`, which has a child. Watches need nothing to be set, and READ to fire.
fn rows(path: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (own, child) = (sized(path), sized(format!("{path}/{SECRET}")));
    let new = |mode| new_node(&format!("{path}/new"), mode);
    let (read, any_version) = ([own.clone(), vec![0]], [own.clone(), int(-1)]);
    let (set, delete) = ([own.clone(), sized(""), int(-1)], [child, int(-1)]);
    let watched = |lists| [vec![0; 8], [int(1), own.clone()].concat().repeat(lists)];
    vec![
        ("c", request(1, &[new(0)])),
        ("c", request(15, &[new(1)])),
        ("c", request(19, &[new(4)])),
        ("c", request(21, &[new(5), int(0), int(60_000)])),
        ("d", request(2, &delete)),
        ("r", request(3, &read)),
        ("r", request(4, &read)),
        ("w", request(5, &set)),
        ("r|a", request(6, &read[..1])),
        ("a", request(7, &[own.clone(), world(31), int(-1)])),
        ("r", request(8, &read)),
        ("r", request(12, &read)),
        ("r", request(104, &read[..1])),
        ("r", request(13, &any_version)),
        ("r", multi(14, [(13, any_version.concat())])),
        ("wcd", multi(14, [(1, new(0)), (5, set.concat()), (2, delete.concat())])),
        ("r", multi(22, [(4, read.concat())])),
        ("r", multi(22, [(8, read.concat())])),
        ("", request(9, &read[..1])),
        ("", request(11, &[])),
        ("", request(103, &read[..1])),
        ("", request(107, &[])),
        ("", request(101, &watched(3))),
        ("", request(105, &watched(5))),
        ("", request(106, &[own.clone(), int(1)])),
        ("", request(17, &[own.clone(), int(3)])),
        ("", request(18, &[own.clone(), int(3)])),
    ]
}

async fn logged_in(address: &str, login: &str) -> Wire {
    let mut wire = Wire::open(address).await;
    assert_eq!(wire.call(&log_in(login)).await, 0);
    wire
}

#[tokio::test]
async fn each_request_needs_exactly_what_the_table_says() {
    let (node, admin) = guarded_node("").await;
    for (number, (needs, _)) in rows("/").into_iter().enumerate() {
        for (given, is_enough) in trials(needs) {
            let name = format!("n{number}{given}");
            let path = format!("/{name}");
            admin.create(&path, SECRET).await.unwrap();
            admin.create(format!("{path}/{SECRET}"), "").await.unwrap();
            permit(&admin, &name, &given).await;
            let mut wire = logged_in(&node.servers(), STRANGER).await;
            assert_eq!(wire.call(&add_watch(&path, false)).await, 0);
            wire.send(&rows(&path)[number].1).await;
            let reply = loop {
                let packet = wire.receive().await.unwrap();
                let tells = shows_secret(&packet.body) || (packet.xid == EVENT && needs.is_empty());
                assert!(given.contains('r') || !tells, "row {number} with {given:?}");
                if packet.xid != EVENT {
                    break packet;
                }
            };
            assert_eq!(
                reply.first_error(),
                if is_enough { 0 } else { NO_AUTH },
                "row {number} with {given:?}"
            );
        }
    }
}

#[tokio::test]
async fn every_operation_that_is_served_has_a_row_and_needs_the_login() {
    let (node, _admin) = guarded_node("").await;
    let rows = rows("/");
    for op in (-20..130).filter(|op| !OWN_AFFAIRS.contains(op) && *op != RECONFIG) {
        match rows.iter().find(|(_, request)| request[8..12] == int(op)) {
            Some((_, request)) => assert_eq!(Wire::open(&node.servers()).await.call(request).await, -124),
            None => {
                let mut wire = logged_in(&node.servers(), STRANGER).await;
                assert_eq!(wire.call(&request(op, &[sized("/")])).await, UNIMPLEMENTED, "operation {op}");
            }
        }
    }
}

#[tokio::test]
async fn reconfig_needs_write_on_the_config_node_even_on_loopback() {
    let cluster = Cluster::start(3, "reconfigEnabled=true\nlatchd.adminPassword=open-sesame\n").await;
    let address = cluster.members[0].address();
    let (mut admin, mut stranger) = (logged_in(&address, ADMIN).await, Wire::open(&address).await);
    let remove_third = request(RECONFIG, &[int(-1), sized("3"), int(-1), vec![0xff; 8]]);
    assert_eq!(stranger.call(&remove_third).await, NO_AUTH);
    let all_but_write = (1 << ALL.len()) - 1 - 2;
    assert_eq!(
        admin.call(&request(7, &[sized("/zookeeper/config"), world(all_but_write), int(-1)])).await,
        0
    );
    assert_eq!(stranger.call(&remove_third).await, NO_AUTH);
}
