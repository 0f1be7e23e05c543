//! Each revision of a config has one value, a rollback brings back that very value, and a subscriber
//! hears every revision in order unless it is told of a gap.

use std::cell::RefCell;
use std::collections::BTreeMap;

use latchd_client::{Client, ConfigUpdate};

use super::{agree, persist, rounds, unique};
use crate::world::{check, one_in};

thread_local! {
    static VALUES: RefCell<BTreeMap<i32, Vec<u8>>> = RefCell::default();
}

fn learn(revision: i32, value: Vec<u8>) {
    let agrees = VALUES.with_borrow_mut(|values| agree(values, revision, &value));
    check!("config revisions", agrees, "revision {revision} has two values");
}

pub async fn work(client: Client) {
    let config = client.config("setting");
    let mut subscription = persist(|| config.subscribe()).await;
    let (heard, progress) = tokio::sync::watch::channel(None);
    let listening = async {
        while let Ok(ConfigUpdate { current, gap, .. }) = subscription.next().await {
            let revision = current.as_ref().map_or(0, |current| current.revision);
            let before = heard.send_replace(Some(revision));
            let follows = before.is_none_or(|before| revision == before + 1 || (gap && revision >= before));
            check!("config revisions", follows, "revision {revision} was heard after {before:?}");
            current.into_iter().for_each(|current| learn(current.revision, current.value));
        }
        check!("config revisions", false, "the subscription ended");
    };
    let publishing = rounds(|| async {
        let newest =
            VALUES.with_borrow(|values| values.last_key_value().map(|(n, value)| (*n, value.clone())));
        let (revision, value) = match newest.clone() {
            Some((earlier, value)) if one_in(4) => (config.rollback(earlier).await?, value),
            _ => {
                let value = unique().into_bytes();
                (config.publish(value.clone()).await?, value)
            }
        };
        check!(
            "config revisions",
            newest.is_none_or(|(n, _)| n < revision),
            "revision {revision} is not new"
        );
        learn(revision, value);
        let _ = progress.clone().wait_for(|heard| *heard >= Some(revision)).await;
        Ok(())
    });
    tokio::select! {
        () = listening => {}
        () = publishing => {}
    }
}
