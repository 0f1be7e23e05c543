//! `latchd cluster status`

use anyhow::{Result, ensure};
use latchd_client::proto::StatusResponse;
use latchd_client::{Member, Role};
use serde_json::{Value, json};

use crate::io::output::Output;

pub fn print(status: &StatusResponse, output: &Output) -> Result<()> {
    let StatusResponse { cluster_id, member_id, leader_id, term, members, znodes, sessions, trouble, .. } =
        status;
    let json = json!({
        "cluster_id": cluster_id, "member_id": member_id, "leader_id": leader_id, "term": term, "trouble": trouble,
        "cluster_version": status.cluster_version,
        "znodes": znodes, "sessions": sessions, "members": members.iter().map(to_json).collect::<Value>(),
    });
    let header = ["ID", "ROLE", "CLIENTS", "PEERS", "ZXID", "LAG", "VERSION"];
    output.table(&header, members.iter().map(to_row), json)?;
    ensure!(leader_id.is_some(), "member {member_id} follows no leader: {trouble}");
    Ok(())
}

fn role(member: &Member) -> String {
    member.role().as_str_name().to_lowercase()
}

fn to_row(member: &Member) -> Vec<String> {
    let mut row =
        vec![member.id.to_string(), role(member), member.client_address.clone(), member.peer_address.clone()];
    if member.role() != Role::Unreachable {
        row.extend([format!("{:#x}", member.zxid), member.lag.to_string(), member.version.clone()]);
    }
    row
}

fn to_json(member: &Member) -> Value {
    let Member { id, peer_address, client_address, voter, zxid, lag, version, .. } = member;
    json!({
        "id": id, "role": role(member), "voter": voter, "client_address": client_address,
        "peer_address": peer_address, "zxid": zxid.to_string(), "lag": lag, "version": version,
    })
}
