//! A copy of a subtree that follows the real one.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use tokio::sync::{broadcast, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{Changes, Client, Error, Event, EventKind, Node, Result};

const UPDATES_QUEUED: usize = 1024;

/// A node and all below it, kept up to date in the background. It always shows a state that the tree
/// really had, and never goes back. Through an outage it has the last one.
///
/// Each stat is as of the node's own last change, so it says nothing of children that came or went since.
#[derive(Debug)]
pub struct TreeCache {
    copy: watch::Receiver<Mirror>,
    updates: broadcast::Sender<Arc<[Event]>>,
    _follower: AbortOnDropHandle<()>,
}

#[derive(Debug, Default)]
struct Mirror {
    nodes: BTreeMap<String, Node>,
    end: Option<Error>,
}

impl Client {
    /// Caches the node at `path`, which need not exist, and all below it. Returns once the cache is full.
    pub async fn tree_cache(&self, path: impl Into<String>) -> Result<TreeCache> {
        let mut watch = self.watch(path).recursive().start().await?;
        let mut first = Mirror::default();
        first.apply(watch.next().await?);
        let (publisher, copy) = watch::channel(first);
        let updates = broadcast::Sender::new(UPDATES_QUEUED);
        let announcer = updates.clone();
        let follower = self.engine.spawn(async move {
            loop {
                match watch.next().await {
                    Ok(changes) => publisher.send_modify(|copy| {
                        let events = copy.apply(changes);
                        drop((!events.is_empty()).then(|| announcer.send(events.into())));
                    }),
                    Err(error) => return publisher.send_modify(|copy| copy.end = Some(error)),
                }
            }
        });
        Ok(TreeCache { copy, updates, _follower: follower })
    }
}

impl TreeCache {
    /// The node at this absolute path.
    pub fn get(&self, path: &str) -> Option<Node> {
        self.copy.borrow().nodes.get(path).cloned()
    }

    /// The names of a node's children, in order.
    pub fn children(&self, path: &str) -> Vec<String> {
        let copy = self.copy.borrow();
        let prefix = format!("{}/", path.trim_end_matches('/'));
        let later = copy.nodes.range::<str, _>((Bound::Excluded(prefix.as_str()), Bound::Unbounded));
        let below = later.map_while(|(path, _)| path.strip_prefix(&prefix));
        below.filter(|name| !name.contains('/')).map(str::to_owned).collect()
    }

    /// Looks at all nodes as they were at one moment, by absolute path.
    pub fn read<T>(&self, look: impl FnOnce(&BTreeMap<String, Node>) -> T) -> T {
        look(&self.copy.borrow().nodes)
    }

    /// The events of each later update. After a gap, they are the differences between the two states.
    pub fn updates(&self) -> broadcast::Receiver<Arc<[Event]>> {
        self.updates.subscribe()
    }

    /// Waits until the nodes meet a condition.
    pub async fn wait_for(&self, mut holds: impl FnMut(&BTreeMap<String, Node>) -> bool) -> Result<()> {
        let mut copy = self.copy.clone();
        let met = copy.wait_for(|copy| copy.end.is_some() || holds(&copy.nodes)).await;
        met.map_err(|_| Error::closed())?.end.clone().map_or(Ok(()), Err)
    }

    /// Resolves when the cache can no longer follow, as when the client is closed or has lost READ.
    pub async fn failed(&self) -> Error {
        self.wait_for(|_| false).await.err().unwrap_or_else(Error::closed)
    }
}

impl Mirror {
    fn apply(&mut self, Changes { reset, mut events, .. }: Changes) -> Vec<Event> {
        let mut before = if reset { std::mem::take(&mut self.nodes) } else { BTreeMap::new() };
        events.retain_mut(|event| {
            let Some(stat) = event.stat else { return self.nodes.remove(&event.path).is_some() };
            self.nodes.insert(event.path.clone(), Node { data: event.data.clone(), stat });
            let Some(Node { stat: known, .. }) = before.remove(&event.path) else { return true };
            event.set_kind(EventKind::Changed);
            (known.mzxid, known.aversion) != (stat.mzxid, stat.aversion)
        });
        let gone = before.into_keys().rev().map(|path| Event {
            kind: EventKind::Deleted.into(),
            path,
            ..Event::default()
        });
        gone.chain(events).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stat;

    fn state(nodes: &[(&str, u64)]) -> Changes {
        let event = |&(path, mzxid): &(&str, u64)| Event {
            kind: EventKind::Created.into(),
            path: path.into(),
            data: None,
            stat: Some(Stat { mzxid, ..Stat::default() }),
        };
        Changes { reset: true, events: nodes.iter().map(event).collect(), zxid: 1 }
    }

    #[test]
    fn a_fresh_state_after_a_gap_gives_only_the_differences() {
        let mut copy = Mirror::default();
        copy.apply(state(&[("/a", 1), ("/a/gone", 2), ("/a/gone/too", 3), ("/a/set", 4)]));
        let events = copy.apply(state(&[("/a", 1), ("/a/new", 6), ("/a/set", 5)]));
        let told: Vec<_> = events.iter().map(|event| (event.kind(), event.path.as_str())).collect();
        use EventKind::*;
        assert_eq!(
            told,
            [(Deleted, "/a/gone/too"), (Deleted, "/a/gone"), (Created, "/a/new"), (Changed, "/a/set")]
        );
        assert_eq!(Vec::from_iter(copy.nodes.keys()), ["/a", "/a/new", "/a/set"]);
    }
}
