//! What a leader logs by itself.

use futures_util::StreamExt;
use latchd_core::Command;
use openraft::raft::WriteOption;
use openraft::type_config::alias::CommittedLeaderIdOf;

use crate::member::Member;
use crate::raft_types::{Batch, Types};
use crate::state_machine::Logged;

/// The most decisions in one entry, so that a mass expiry lets other writes through.
const DECISIONS_PER_ENTRY: usize = 1000;

impl Member {
    /// Logs the decisions, and waits until they are applied. `None` means that some may not be.
    pub(super) async fn decide(&self, term: u64, decisions: impl IntoIterator<Item = Logged>) -> Option<()> {
        let index = self.commit(term, decisions).await?;
        self.local.wait_applied(index).await;
        Some(())
    }

    /// `decide`, in entries that are each quick to apply. It reads the state, so it is not for the thread of consensus.
    pub(super) async fn decide_in_parts(&self, term: u64, commands: Vec<Command>) -> Option<()> {
        let mut rest = &commands[..];
        while !rest.is_empty() {
            let mut cost = 0;
            let count = self.local.read(|view| {
                let fits = |command: &&Command| {
                    let before = cost;
                    cost += command.cost(view.state(), DECISIONS_PER_ENTRY);
                    before < DECISIONS_PER_ENTRY
                };
                rest.iter().take_while(fits).count()
            });
            self.decide(term, rest.split_off(..count)?.iter().map(Logged::of)).await?;
        }
        Some(())
    }

    /// Waits only until they are committed, and gives the index of the last.
    pub(super) async fn commit(&self, term: u64, decisions: impl IntoIterator<Item = Logged>) -> Option<u64> {
        let decisions: Vec<_> = decisions.into_iter().collect();
        let mut index = 0;
        for decisions in decisions.chunks(DECISIONS_PER_ENTRY) {
            // So that clients' writes come between the entries.
            self.local.wait_applied(index).await;
            let mut commands = Vec::new();
            decisions.iter().for_each(|decision| decision.encode_into(&mut commands));
            let time_ms = self.config.host.wall_clock_ms();
            let batch = Batch { origin: None, time_ms, commands: commands.into() };
            let in_term = WriteOption::default().with_leader(CommittedLeaderIdOf::<Types>::new(term));
            index = self
                .raft
                .client_write_many([batch], in_term)
                .await
                .ok()?
                .next()
                .await?
                .ok()?
                .ok()?
                .log_id
                .index;
        }
        Some(index)
    }
}
