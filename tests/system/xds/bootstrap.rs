use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Authority, Finished, Process, latchd};

async fn bootstrap(folder: &TempDir, flags: &str) -> Finished {
    let mut command = latchd(["service", "xds-bootstrap"].into_iter().chain(flags.split(' ')));
    Process::spawn(command.current_dir(folder)).finish().await
}

#[tokio::test]
async fn the_bootstrap_has_the_servers_the_zone_the_login_and_whole_paths() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().canonicalize().unwrap().join("all.pem");
    std::fs::write(&path, Authority::new("ca").issue()).unwrap();
    let flags = "--server a,[::1]:7 --zone z --node-id n --auth app:pass --cacert all.pem --cert all.pem";
    let config = json!({ "ca_certificate_file": path, "certificate_file": path, "private_key_file": path });
    let server = |uri: &str| {
        let credentials = json!([{ "type": "tls", "config": config }]);
        json!({ "server_uri": uri, "channel_creds": credentials, "server_features": ["xds_v3"] })
    };
    let metadata = json!({ "latchd.auth": "app:pass" });
    let node = json!({ "id": "n", "cluster": "latchd", "locality": { "zone": "z" }, "metadata": metadata });
    let expected = json!({ "xds_servers": [server("a:2181"), server("[::1]:7")], "node": node });
    assert_eq!(bootstrap(&folder, flags).await.json(), expected);

    for (flags, why) in [
        ("--server a:b", "is not host:port"),
        ("--cacert absent.pem", "cannot read absent.pem"),
        ("--cacert all.pem --server-name a", "has no --server-name"),
        ("--auth a:a --auth b:b", "one --auth"),
    ] {
        bootstrap(&folder, flags).await.failure(1, why);
    }
}
