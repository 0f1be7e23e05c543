use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::DiscoveryRequest;
use envoy_types::pb::google::protobuf::value::Kind;
use envoy_types::pb::google::protobuf::{Struct, Value};
use latchd_client::Acl;
use latchd_server::message;

use super::follower::{follow, next_clusters, next_localities, register};
use crate::harness::Cluster;
use crate::harness::ads::{Ads, CLUSTER, ENDPOINTS, request};
use crate::harness::h2::Connection;

fn with_login(login: &str) -> DiscoveryRequest {
    let login = message!(Value { kind: Some(Kind::StringValue(login.into())) });
    let metadata = Some(message!(Struct { fields: [("latchd.auth".to_owned(), login)].into() }));
    let mut request = request(ENDPOINTS, &["api"]);
    request.node = Some(message!(Node { metadata }));
    request
}

#[tokio::test]
async fn a_stream_has_what_its_caller_may_read_as_acls_change() {
    let mut node = Cluster::lone().await;
    let owner = node.builder().digest("app", "secret").connect().await.unwrap();
    let address = node.member(1).address();
    register(&owner, 1, "", 1).await;
    register(&owner, 2, "", 1).await;
    let both = ["0  2: 10.0.0.1*1 10.0.0.2*1"];
    let stranger = &mut follow(&address, "").await;
    let proxy = &mut Ads::open(&address, request(CLUSTER, &[])).await.unwrap();
    assert_eq!(next_localities(stranger).await, both);
    assert_eq!(next_clusters(proxy).await, ["api"]);

    let private: Acl = "auth::rwcda".parse().unwrap();
    owner.set_acl("/services/api/1", private.clone()).await.unwrap();
    assert_eq!(next_localities(stranger).await, ["0  1: 10.0.0.2*1"]);
    owner.set_acl("/services/api", private).await.unwrap();
    assert!(next_localities(stranger).await.is_empty());
    assert!(next_clusters(proxy).await.is_empty());
    assert_eq!(node.member(1).metric("latchd_xds_denials_total").await, 1);
    assert!(node.member(1).log().contains("may not read \"/services/api\""));

    // Neither is given what was encoded for the other.
    assert_eq!(
        next_localities(&mut Ads::open(&address, with_login("app:secret")).await.unwrap()).await,
        both
    );
    assert!(
        next_localities(&mut Ads::open(&address, with_login("app:guess")).await.unwrap()).await.is_empty()
    );

    owner.set_acl("/services/api", "world:anyone:r".parse::<Acl>().unwrap()).await.unwrap();
    assert_eq!(next_localities(stranger).await, ["0  1: 10.0.0.2*1"]);
    assert_eq!(next_clusters(proxy).await, ["api"]);
}

#[tokio::test]
async fn a_required_login_comes_in_a_header_or_in_the_nodes_metadata() {
    let mut node = Cluster::start(1, "latchd.requireAuth=true\nlatchd.users=app:app\n").await;
    let connection = &mut Connection::open(&node.member(1).address()).await.unwrap();
    let anonymous = || request(ENDPOINTS, &["api"]);
    for (headers, first, refusal) in [
        (&[][..], anonymous(), Some("AUTH_REQUIRED")),
        (&[], with_login("app:wrong"), Some("AUTH_FAILED")),
        (&[], with_login("app:app"), None),
        (&[("authorization", "Basic YXBwOmFwcA==")], anonymous(), None),
    ] {
        assert_eq!(Ads::open_on(connection, headers, first).await.err().as_deref(), refusal);
    }
}
