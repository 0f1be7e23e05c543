//! The protocols that only show: HTTP and the four-letter words.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{SECRET, STRANGER, guarded_node, permit, trials};
use crate::harness::wire::{Wire, add_watch, exchange, fetch, log_in};

const WORDS: [&str; 14] = [
    "conf", "cons", "crst", "dirs", "dump", "envi", "isro", "mntr", "ruok", "srst", "srvr", "stat", "wchc",
    "wchp",
];

#[tokio::test]
async fn no_page_or_word_shows_what_read_protects() {
    let (node, admin) = guarded_node("4lw.commands.whitelist=*\n").await;
    let (address, owner) = (node.servers(), node.builder().digest("app", "app").connect().await.unwrap());
    owner.create("/n", SECRET).await.unwrap();
    owner.create(format!("/n/{SECRET}"), "").ephemeral().await.unwrap();
    owner.config("n").publish(SECRET).await.unwrap();
    owner.service("n").register_persistent(format!("{SECRET}:1").as_str()).await.unwrap();
    let mut watcher = Wire::open(&address).await;
    watcher.call(&log_in(STRANGER)).await;
    watcher.call(&add_watch(&format!("/n/{SECRET}"), false)).await;

    let get = async |page: &str, login: &str| {
        let login = (!login.is_empty())
            .then(|| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login)));
        fetch(&address, page, &format!("Host: {address}\r\n{}", login.unwrap_or_default())).await
    };
    for (given, may_read) in trials("r") {
        permit(&admin, "n", &given).await;
        for page in [
            "/api/tree?name=/n",
            "/api/configs?name=n",
            "/api/services",
            "/sd/prometheus",
            "/sd/prometheus?service=n",
        ] {
            assert_eq!(get(page, STRANGER).await.contains(SECRET), may_read, "{page} with {given:?}");
            assert!(get(page, "").await.starts_with("HTTP/1.0 401"), "{page}");
        }
        for page in ["/api/overview", "/api/sessions", "/metrics"].into_iter().filter(|_| !may_read) {
            assert!(!get(page, STRANGER).await.contains(SECRET), "{page} with {given:?}");
        }
        for word in WORDS.into_iter().filter(|_| !may_read) {
            assert!(!exchange(&address, word.as_bytes()).await.contains(SECRET), "{word} with {given:?}");
        }
    }
}
