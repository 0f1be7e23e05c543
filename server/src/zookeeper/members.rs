//! `/zookeeper/config`: the members, as ZooKeeper's clients expect to read them.
//!
//! Curator replaces its host list with the client addresses there. So the node has only addresses
//! that an operator wrote in `server.N` lines, never ones that a member worked out for itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use latchd_core::{Caller, Command, Data, Error, Path, RequestId, Step, Version, Write};
use latchd_replica::config::MemberId;
use latchd_replica::{Link, Role, Status};

use crate::settings::ServerLine;
use crate::{Context, Endpoint};

const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) type Lines = BTreeMap<MemberId, ServerLine>;

/// `server.N=...`, or `N=...`.
pub(super) fn parse_line(text: &str) -> Option<(MemberId, ServerLine)> {
    let (key, value) = text.split_once('=')?;
    Some((key.trim().trim_start_matches("server.").parse().ok()?, value.parse().ok()?))
}

/// The node's lines and its version.
pub(super) fn published(context: &Context) -> (Lines, Option<Version>) {
    context.replica.read(|view| {
        let server = Caller::SERVER;
        let node = view.state().view(&server).read(&Path::CONFIG).ok();
        let text = node.map(|node| String::from_utf8_lossy(node.data.bytes())).unwrap_or_default();
        (text.lines().filter_map(parse_line).collect(), node.map(|node| node.version))
    })
}

/// A line for each member. The ports that Raft does not know come from the first source that agrees with where
/// the member says that it serves, or else from the last that has them.
pub(super) fn lines_of(status: &Status, sources: &[&Lines]) -> Lines {
    let lines = status.members.iter().filter_map(|member| {
        let peer = member.config.peer_address.parse().ok()?;
        let suffrage = member.config.suffrage;
        let serves_at = member.client_address.parse::<Endpoint>().ok();
        let agrees = |line: &&ServerLine| {
            line.client.as_ref().zip(serves_at.as_ref()).is_some_and(|(written, actual)| {
                written.port == actual.port && (written.is_wildcard() || written.host == actual.host)
            })
        };
        let candidates =
            || sources.iter().filter_map(|lines| lines.get(&member.id)).filter(|line| line.peer == peer);
        let known = candidates().find(agrees).or_else(|| candidates().next_back());
        let (election_port, client) =
            known.map_or((None, None), |line| (line.election_port, line.client.clone()));
        Some((member.id, ServerLine { peer, election_port, suffrage, client }))
    });
    lines.collect()
}

pub(super) fn to_text(lines: &Lines, status: &Status) -> String {
    let servers: String = lines.iter().map(|(id, line)| format!("server.{id}={line}\n")).collect();
    format!("{servers}version={:x}", status.members_version)
}

pub(super) async fn publish(
    link: &Link,
    lines: &Lines,
    status: &Status,
    version: Option<Version>,
) -> Result<(), Error> {
    let text = to_text(lines, status);
    let step = Step::SetData { path: Path::CONFIG, data: Data::new(Some(text.as_bytes()))?, version };
    let caller = Arc::new(Caller::SERVER);
    let write = Write { caller, by: None, request: None, answered_below: RequestId(0), steps: [step].into() };
    link.write(Command::Write(write)).await?;
    Ok(())
}

/// Keeps the node true, whichever protocol changes the members. A lone node's stays empty.
pub(crate) async fn publish_members(context: Arc<Context>) {
    let from_settings = &context.settings.zookeeper.server_lines;
    while !from_settings.is_empty() {
        let link = context.replica.linked().await;
        let (old, version) = published(&context);
        let status = context.replica.status();
        let mut new = lines_of(&status, &[&old, from_settings]);
        // With some addresses only, Curator would crowd onto those members.
        if new != old && new.values().any(|line| line.client.is_none()) {
            new.values_mut().for_each(|line| line.client = None);
        }
        if status.own.role == Role::Leader
            && new != old
            && let Err(error) = publish(&link, &new, &status, version).await
        {
            tracing::debug!(%error, "/zookeeper/config is updated at the next try");
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}
