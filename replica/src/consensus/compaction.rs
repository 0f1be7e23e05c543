//! Keeps the log bounded: cuts a snapshot when the log has grown, and drops the log before the last one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::sleep;

use crate::member::Member;

const CHECK_EVERY: Duration = Duration::from_millis(250);

pub(crate) async fn run(member: Arc<Member>) {
    let snapshot_index = || member.raft_state(|raft| raft.snapshot.map_or(0, |id| id.index));
    let mut cut_at_bytes = 0;
    loop {
        sleep(CHECK_EVERY).await;
        // A large tree is written less often, so that snapshots stay a small share of all writing.
        let enough =
            member.config.snapshot_after_bytes.max(member.local.tree_bytes.load(Ordering::Relaxed) / 4);
        let appended = member.log.appended_bytes();
        let earlier = snapshot_index();
        if !member.log.has_room() {
            // There may be no room for a snapshot either, but the log before the last one can go.
            let _ = member.raft.trigger().purge_log(earlier).await;
            continue;
        }
        if appended - cut_at_bytes < enough || *member.local.applied.borrow() <= earlier {
            continue;
        }
        if member.raft.trigger().snapshot().await.is_err() {
            return;
        }
        while snapshot_index() == earlier {
            sleep(CHECK_EVERY / 4).await;
        }
        let grown = appended - std::mem::replace(&mut cut_at_bytes, appended);
        // The log since the earlier snapshot stays, so that a member a little behind needs no snapshot,
        // unless a burst has made that far larger than one.
        let _ = member
            .raft
            .trigger()
            .purge_log(if grown > 4 * enough { snapshot_index() } else { earlier })
            .await;
    }
}
