//! ZooKeeper's `reconfig`, as a series of changes of one member each.

use latchd_core::{Caller, Path, Permissions};
use latchd_replica::config::Suffrage;
use latchd_replica::{AdminError, Change, Link};

use super::members::{Lines, lines_of, parse_line, publish, published};
use super::op::{Code, Op};
use super::request::{Read, Reconfig};
use crate::Context;
use crate::audit::Act;

/// Gives the read that answers the request. The checks come in ZooKeeper's order.
pub(super) async fn apply(
    context: &Context,
    link: &Link,
    caller: &Caller,
    request: Reconfig<'_>,
) -> Result<Read, Code> {
    if !context.settings.zookeeper.reconfig {
        return Err(Code::ReconfigDisabled);
    }
    link.read_index().await?;
    let status = context.replica.status();
    let present = lines_of(&status, &[&published(context).0, &context.settings.zookeeper.server_lines]);
    if present.is_empty() {
        return Err(Code::Unimplemented);
    }
    if request.from_version.is_some_and(|version| version != status.members_version) {
        return Err(Code::BadVersion);
    }
    let wanted = wanted(&present, &request).ok_or(Code::BadArguments)?;
    let changes = changes(&present, &wanted).ok_or(Code::BadArguments)?;
    let allowed =
        link.read(|view| view.state().view(caller).access(&Path::CONFIG, Permissions::WRITE).map(drop));
    let act = Act::new("zookeeper", caller, format_args!("Reconfig {changes:?}"));
    act.allow(allowed)?;
    for change in changes {
        context.replica.change(change).await.map_err(|error| {
            act.fail(&error);
            if matches!(error, AdminError::Refused(_)) {
                Code::NewConfigNoQuorum
            } else {
                Code::ConnectionLoss
            }
        })?;
    }
    act.succeed();
    link.read_index().await?;
    let status = context.replica.status();
    publish(link, &lines_of(&status, &[&wanted]), &status, None).await?;
    Ok(Read::Node { op: Op::GetData, path: Path::CONFIG, watch: false })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn wanted(present: &Lines, request: &Reconfig<'_>) -> Option<Lines> {
    if !request.new_members.trim().is_empty() {
        return items(request.new_members).map(parse_line).collect();
    }
    let mut wanted = present.clone();
    for id in items(request.leaving) {
        wanted.remove(&id.parse().ok()?);
    }
    wanted.extend(items(request.joining).map(parse_line).collect::<Option<Lines>>()?);
    Some(wanted)
}

/// Members join before others leave. A member cannot move, or lose its vote, and stay.
fn changes(present: &Lines, wanted: &Lines) -> Option<Vec<Change>> {
    let mut changes = Vec::new();
    for (&id, line) in wanted {
        if wanted.range(..id).any(|(_, other)| other.peer == line.peer) {
            return None;
        }
        match (present.get(&id), line.suffrage) {
            (None, Suffrage::Voter) => changes.push(Change::Add(id, line.member())),
            (None, Suffrage::Observer) => changes.push(Change::Expect(id, line.peer.to_string())),
            (Some(old), _) if old.member() == line.member() => {}
            (Some(old), Suffrage::Voter) if old.peer == line.peer => changes.push(Change::Promote(id)),
            (Some(_), _) => return None,
        }
    }
    changes.extend(present.keys().filter(|id| !wanted.contains_key(id)).map(|id| Change::Remove(*id)));
    wanted.values().any(|line| line.suffrage == Suffrage::Voter).then_some(changes)
}
