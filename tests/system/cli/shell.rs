//! The shell, and the commands on whole subtrees. `tests/stubs` has the shell on a terminal.

use serde_json::{Value, json};

use crate::harness::{Cluster, Finished};

async fn fed(cluster: &Cluster, arguments: &[&str], input: &str) -> Finished {
    let mut command = cluster.spawn(arguments);
    command.write(input).await;
    command.finish().await
}

#[tokio::test]
async fn the_shell_takes_zkcli_s_spellings() {
    let cluster = Cluster::lone().await;
    let transcript = [
        ("\u{feff}create /a 'two words'", "/a\n"),
        ("", ""),
        ("# a comment", ""),
        ("create -s -e /a/n- x", "/a/n-0000000000\n"),
        ("create -t 600000 /a/t x world:anyone:ra", "/a/t\n"),
        ("get -w /a", "two words\n"),
        ("set -v 0 /a new", "watch: changed /a\n"),
        ("set /a newer", ""),
        ("stat -w /later", "there is no node /later\n"),
        ("create /later", "/later\nwatch: created /later\n"),
        ("ls -R -w /a", "/a/n-0000000000\n/a/t\n"),
        ("addauth digest ada:secret", ""),
        ("setAcl -R /a auth::cdrwa,world:anyone:r", ""),
        ("getAcl /a/n-0000000000", "digest:ada:DIGEST:cdrwa,world:anyone:r\n"),
        ("quit", ""),
        ("delete /later", ""),
    ];
    let script: String = transcript.iter().map(|(line, _)| format!("{line}\r\n")).collect();
    let ada = latchd_client::Acl::default().allow_user("ada", "secret", &[]);
    let expected =
        transcript.map(|(_, printed)| printed).concat().replace("ada:DIGEST", &ada.entries()[0].id);
    assert_eq!(fed(&cluster, &["shell"], &script).await.success(), expected);
    assert_eq!(
        cluster.run(&["ls", "-R"]).await.success().lines().take(3).collect::<Vec<_>>(),
        ["/a", "/a/t", "/later"]
    );
}

#[tokio::test]
async fn a_script_goes_on_after_a_mistake_and_fails_at_its_end() {
    let cluster = Cluster::lone().await;
    let script = "nonsense\nget 'open\nget /none\nhelp\ncreate -p /a/b v\nget -s /a/b\nls -s /a\ndeleteall /a\nstat /a\n";
    let ended = fed(&cluster, &["shell"], script).await;
    let stdout = String::from_utf8(ended.stdout.clone()).unwrap();
    for printed in ["deleteall", "/a/b\nv\nczxid = ", "\nb\nczxid = "] {
        assert!(stdout.contains(printed), "{stdout}");
    }
    assert!(["nonsense", "quote", "/none"].iter().all(|said| ended.stderr.contains(said)), "{ended:?}");
    ended.failure(1, "there is no node /a\n");
}

#[tokio::test]
async fn a_single_command_with_w_waits_for_the_change() {
    let cluster = Cluster::lone().await;
    for flags in ["-w", "-wR"] {
        cluster.run(&["create", "-p", "/a/old"]).await.success();
        let mut listing = cluster.spawn(&["ls", flags, "/a"]);
        assert!(listing.line().await.ends_with("old"));
        cluster.run(&["delete", "/a/old"]).await.success();
        assert!(listing.exit().await.success().starts_with("watch: "));
    }
}

#[tokio::test]
async fn the_tree_is_drawn() {
    let cluster = Cluster::lone().await;
    fed(&cluster, &["shell"], "create -p /t/a/x/deep\ncreate /t/a/y\ncreate -p /t/b/z\n").await.success();
    let drawn = "/t\n├── a\n│   ├── x\n│   │   └── deep\n│   └── y\n└── b\n    └── z\n";
    assert_eq!(cluster.run(&["tree", "/t"]).await.success(), drawn);
    assert!(
        cluster.run(&["tree"]).await.success().ends_with("\n└── zookeeper\n    ├── config\n    └── quota\n")
    );
}

fn subtree(top: &str) -> Value {
    let acl = json!([
        { "scheme": "world", "id": "anyone", "permissions": "ra" },
        { "scheme": "x509", "id": "CN=app,O=Shop", "permissions": "w" },
    ]);
    json!([
        { "path": top, "data": null },
        { "path": format!("{top}/bytes"), "data_base64": "/wA=" },
        { "path": format!("{top}/empty"), "data": "" },
        { "path": format!("{top}/empty/größe"), "data": "a\n\u{1b}b", "acl": acl },
    ])
}

#[tokio::test]
async fn an_export_equals_what_was_imported() {
    let (cluster, other) = (Cluster::lone().await, Cluster::lone().await);
    let saved = format!("\u{feff}{:#}", subtree("/x/app")).replace('\n', "\r\n");
    assert_eq!(fed(&cluster, &["import", "-"], &saved).await.success(), "imported 4 znodes\n");
    let client = cluster.client().await;
    client.create("/x/app/session", "").ephemeral().await.unwrap();
    assert_eq!(client.get("/x/app/bytes").await.unwrap().bytes(), [255, 0]);
    assert_eq!(cluster.run(&["export", "/x/app"]).await.json(), subtree("/x/app"));

    fed(&cluster, &["import", "-", "--to", "/copy"], &saved).await.success();
    assert_eq!(cluster.run(&["export", "/copy"]).await.json(), subtree("/copy"));
    let whole = cluster.run(&["export"]).await.success();
    fed(&other, &["import", "-"], &whole).await.success();
    assert_eq!(other.run(&["export"]).await.success(), whole);
}

#[tokio::test]
async fn an_import_replaces_only_when_asked_and_a_bad_file_changes_nothing() {
    let cluster = Cluster::lone().await;
    cluster.run(&["create", "/a", "mine"]).await.success();
    let file = r#"[{"path": "/a", "data": "new"}, {"path": "/a/b"}]"#;
    for (bad, says) in [
        (file, "cannot import /a: it exists"),
        (r#"[{"path": "/b"}, {"path": "/b/../c"}]"#, "cannot import /b/../c"),
        (r#"[{"path": "/b"}, {"path": "/b/c/d"}]"#, "nothing was imported"),
        (r#"[{"path": "/b", "date": "x"}]"#, "unknown field `date`"),
        (r#"[{"path": "/b"},"#, "is not what `latchd export` writes"),
    ] {
        fed(&cluster, &["import", "-"], bad).await.failure(1, says);
        assert_eq!(cluster.run(&["ls"]).await.success(), "a\nzookeeper\n");
    }
    fed(&cluster, &["import", "-", "--overwrite"], file).await.success();
    assert_eq!(cluster.run(&["get", "/a"]).await.success(), "new");
}

#[tokio::test]
async fn a_subtree_larger_than_a_request_is_imported() {
    let cluster = Cluster::lone().await;
    let nodes = (0..6).map(|n| json!({ "path": format!("/{n}"), "data": "x".repeat(1 << 20) }));
    fed(&cluster, &["import", "-"], &Value::from_iter(nodes).to_string()).await.success();
    assert_eq!(cluster.run(&["get", "/5"]).await.stdout.len(), 1 << 20);
}

#[tokio::test]
async fn an_export_fails_rather_than_leave_something_out() {
    let cluster = Cluster::lone().await;
    let script = "addauth digest ada:pw\ncreate -p /a/hidden\nsetAcl /a/hidden creator-only\ncreate /b x auth::a,world:anyone:r";
    fed(&cluster, &["shell"], script).await.success();
    cluster.run(&["export", "/a"]).await.failure(1, "cannot export /a/hidden");
    cluster.run(&["export", "/b"]).await.failure(1, "digests in its ACL are hidden");
    assert_eq!(cluster.run(&["export", "--auth", "ada:pw"]).await.json().as_array().unwrap().len(), 4);
}
