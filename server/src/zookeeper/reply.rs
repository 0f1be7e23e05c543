//! Encodes stats, multi results and the replies to writes.

use bytes::BufMut;
use latchd_core::{Effect, Failed, Outcome, Stat};

use super::jute::Writer;
use super::op::{Code, Op};

pub(super) fn put_stat(out: &mut Vec<u8>, stat: &Stat) {
    out.put_u64(stat.czxid.0);
    out.put_u64(stat.mzxid.0);
    out.put_i64(stat.ctime);
    out.put_i64(stat.mtime);
    out.put_i32(stat.version.0);
    out.put_i32(stat.cversion.0);
    out.put_i32(stat.aversion.0);
    out.put_u64(stat.ephemeral_owner);
    out.put_u32(stat.data_length);
    out.put_u32(stat.num_children);
    out.put_u64(stat.pzxid.0);
}

/// What comes before each result of a multi.
pub(super) fn put_part_header(out: &mut Vec<u8>, op: Op, code: Code) {
    out.put_i32(op.code());
    out.put_u8(0);
    out.put_i32(code as i32);
}

pub(super) fn put_part_error(out: &mut Vec<u8>, code: Code) {
    put_part_header(out, Op::Unknown, code);
    out.put_i32(code as i32);
}

pub(super) fn put_multi_end(out: &mut Vec<u8>) {
    out.put_i32(-1);
    out.put_u8(1);
    out.put_i32(-1);
}

/// The body of the reply to a write. `parts` are a multi's operations.
pub(super) fn put_outcome(out: &mut Vec<u8>, op: Op, parts: &[Op], outcome: Outcome) -> Result<(), Code> {
    match outcome {
        Ok(committed) if op != Op::Multi => {
            committed.effects.iter().for_each(|effect| put_effect(out, op, effect))
        }
        Ok(committed) => {
            for (&part, effect) in parts.iter().zip(&committed.effects) {
                let part =
                    if matches!(part, Op::CreateContainer | Op::CreateTtl) { Op::Create2 } else { part };
                put_part_header(out, part, Code::Ok);
                put_effect(out, part, effect);
            }
            put_multi_end(out);
        }
        Err(Failed { step, error }) => {
            let code = Code::from(error);
            if step >= parts.len() || matches!(code, Code::SessionExpired | Code::ConnectionLoss) {
                return Err(code);
            }
            (0..step).for_each(|_| put_part_error(out, Code::Ok));
            put_part_error(out, code);
            (step + 1..parts.len()).for_each(|_| put_part_error(out, Code::RuntimeInconsistency));
            put_multi_end(out);
        }
    }
    Ok(())
}

fn put_effect(out: &mut Vec<u8>, op: Op, effect: &Effect) {
    if let Effect::Created { path, .. } = effect {
        out.put_text(path.as_str());
    }
    if let Some(stat) = effect.stat().filter(|_| op != Op::Create) {
        put_stat(out, &stat);
    }
}
