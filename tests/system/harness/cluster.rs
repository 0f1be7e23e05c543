//! A lone node or a cluster of real server processes.

use latchd_client::proto::StatusResponse;
use latchd_client::{Builder, Client};
use tempfile::TempDir;
use tokio::process::Command;

use super::{
    BRIEF_SESSIONS, CONNECT_TIMEOUT, Finished, LONG_SESSION, Member, Process, eventually, latchd, patient,
    until,
};

pub struct Cluster {
    /// Member `id` is at `id - 1`.
    pub members: Vec<Member>,
    /// Holds the members' folders, and is free for the test's own files.
    pub folder: TempDir,
}

impl Cluster {
    /// One node that is serving.
    pub async fn lone() -> Self {
        Self::start(1, "").await
    }

    /// `size` members that are serving, with `settings` added to the zoo.cfg of each.
    pub async fn start(size: u64, settings: &str) -> Self {
        let mut cluster = Self::configure(size, settings);
        cluster.members.iter_mut().for_each(Member::spawn);
        cluster.leader().await;
        cluster
    }

    /// The same, with none of them started.
    pub fn configure(size: u64, settings: &str) -> Self {
        let folder = TempDir::with_prefix("latchd-test-").unwrap();
        let members: Vec<_> =
            (1..=size).map(|id| Member::new(id, folder.path().join(id.to_string()))).collect();
        let peers: String = members.iter().filter(|_| size > 1).map(|member| member.line("")).collect();
        members.iter().for_each(|member| member.configure(&format!("{peers}{settings}")));
        Self { members, folder }
    }

    /// Makes the next member, whose settings name all the others and itself. It is not started.
    pub fn enlist(&mut self) -> &mut Member {
        let id = self.members.len() as u64 + 1;
        self.members.push(Member::new(id, self.folder.path().join(id.to_string())));
        let lines: String = self.members.iter().map(|member| member.line("")).collect();
        self.member(id).configure(&lines);
        self.member(id)
    }

    pub fn member(&mut self, id: u64) -> &mut Member {
        &mut self.members[id as usize - 1]
    }

    /// As `--server` takes them.
    pub fn servers(&self) -> String {
        self.members.iter().map(Member::address).collect::<Vec<_>>().join(",")
    }

    /// Waits until every running member follows one leader and has applied all that was acknowledged
    /// before the call, that leader's first entry included. Gives the leader's id.
    pub async fn leader(&mut self) -> u64 {
        eventually(async || {
            let (is_lone, mut leaders) = (self.members.len() == 1, Vec::new());
            for member in self.members.iter_mut().filter(|member| member.is_started()) {
                member.assert_running();
                // A mode alone may date from an earlier term.
                (is_lone || member.catches_up().await).then_some(())?;
                if matches!(member.mode().await?.as_str(), "leader" | "standalone") {
                    leaders.push(member.id);
                }
            }
            leaders.first().copied().filter(|_| leaders.len() == 1)
        })
        .await
    }

    pub async fn follower(&mut self) -> u64 {
        if self.leader().await == 1 { 2 } else { 1 }
    }

    /// The same as `leader`, once the members have made the writes with which a cluster begins, and each
    /// has the whole log on its disk. All must be running, and no client may keep writing.
    pub async fn settle(&mut self) -> u64 {
        let reader = self.builder().without_session().connect().await.unwrap();
        until(async || !reader.get("/zookeeper/config").await.unwrap().bytes().is_empty()).await;
        until(async || self.status().await.members.iter().all(|member| !member.client_address.is_empty()))
            .await;
        let leader = self.leader().await;
        until(async || self.member(leader).metric("latchd_raft_lag_entries").await == 0).await;
        leader
    }

    /// As the leader has it, since another member may be behind.
    pub async fn status(&self) -> StatusResponse {
        eventually(async || {
            for member in self.members.iter().filter(|member| member.is_started()) {
                let status = patient(&member.address()).cluster().unwrap().status().await;
                if let Some(status) = status.ok().filter(|status| status.leader_id == Some(member.id)) {
                    return Some(status);
                }
            }
            None
        })
        .await
    }

    pub fn builder(&self) -> Builder {
        patient(&self.servers())
    }

    pub async fn client(&self) -> Client {
        self.builder().connect().await.unwrap()
    }

    /// A `latchd` command that is aimed at this cluster.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = latchd(arguments);
        command.env("LATCHD_SERVER", self.servers()).current_dir(&self.folder);
        command.env("LATCHD_CONNECT_TIMEOUT", format!("{}s", CONNECT_TIMEOUT.as_secs()));
        command.env("LATCHD_SESSION_TIMEOUT", format!("{}s", LONG_SESSION.as_secs()));
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    pub async fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish().await
    }

    /// Runs `latchd restore` on a member's directory.
    pub async fn restore(&self, id: u64, backup: &str) -> Finished {
        let config = self.members[id as usize - 1].home.join("zoo.cfg");
        self.run(&["restore", backup, "--config", config.to_str().unwrap()]).await
    }

    /// Replaces a stopped lone node with a backup, and waits until it serves.
    pub async fn revive(&mut self, backup: &str) {
        self.member(1).wipe();
        // A restore waits out the longest session that the backup or these settings allow.
        self.member(1).configure(BRIEF_SESSIONS);
        self.restore(1, backup).await.success();
        self.member(1).configure("");
        self.member(1).spawn();
        self.member(1).ready().await;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for member in self.members.iter().filter(|_| std::thread::panicking()) {
            let log = member.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the log of member {} ends:\n{}",
                member.id,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
