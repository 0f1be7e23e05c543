//! Runs the steps of one transaction.

use smallvec::SmallVec;

use super::condition::Condition;
use super::step::Step;
use crate::recipes::{
    Decoded, Instance, agree_on_size, check_family, index_services, keep_drained, note_released_stand_ins,
    set_details,
};
use crate::transaction::{Create, Target, Transaction, check_version};
use crate::tree::{Effect, Failed};
use crate::types::{Error, limits};

/// If it fails, the caller must roll the transaction back.
pub(super) fn run_steps(
    tx: &mut Transaction<'_>,
    steps: SmallVec<Step, 1>,
) -> Result<SmallVec<Effect, 1>, Failed> {
    let count = steps.len();
    let mut effects = SmallVec::with_capacity(count);
    for (index, step) in steps.into_iter().enumerate() {
        tx.begin_step(count - index - 1);
        let changes = if step.grows() { tx.own_events().len() } else { 0 };
        let room = Error::check_room("changes in a transaction", changes, limits::TRANSACTION_CHANGES);
        let effect = room.and_then(|()| run_step(tx, step));
        effects.push(effect.map_err(|error| Failed { step: index, error })?);
    }
    Ok(effects)
}

fn run_step(tx: &mut Transaction<'_>, step: Step) -> Result<Effect, Error> {
    let (first_event, first_of_all) = (tx.own_events().len(), tx.events.len());
    let effect = dispatch(tx, step)?;
    // After each step, since the next one may be a claim on that lock.
    note_released_stand_ins(tx, first_event);
    index_services(tx.tree, &tx.events[first_of_all..], None);
    Ok(effect)
}

fn dispatch(tx: &mut Transaction<'_>, step: Step) -> Result<Effect, Error> {
    match step {
        Step::Check { path, version } => check_version(&path, tx.view().read(&path)?.version, version)?,
        Step::CheckAbsent { path } if tx.view().find(&path)?.is_some() => {
            return Err(Error::NodeExists(path));
        }
        Step::CheckBlank { path } if tx.view().find(&path)?.is_some_and(|node| !node.data.is_null()) => {
            return Err(Error::BadVersion { path, expected: 0 });
        }
        Step::CheckAbsent { .. } | Step::CheckBlank { .. } => {}
        Step::CheckAccess { path, needed } => {
            tx.tree.get(path.as_str()).map_or(Ok(()), |node| node.acl.require(tx.caller, needed, &path))?;
        }
        Step::Fail(error) => return Err(error),
        Step::If { all, then, otherwise } => {
            let branch = if Condition::all_hold(&all, tx.view())? { then } else { otherwise };
            if branch.len() > 1 {
                tx.expect_many_changes();
            }
            return branch.into_iter().try_fold(Effect::None, |_, step| run_step(tx, step));
        }

        Step::Create(create) => {
            // Other libraries make their claims with plain creates.
            check_family(tx, &create)?;
            return tx.create(create, |_| ());
        }
        Step::CreateOfKind(create, kind) => return tx.create_of_kind(create, kind),
        Step::CreateHeld(create) => return tx.create_held(create),
        Step::CreateHeldWhenAbsent(create) => return tx.create_held_when_absent(create),
        Step::Ensure { path, lifetime, acl } => tx.ensure(&path, lifetime, &acl)?,
        Step::EnsureFolder { path, acl } => tx.ensure_folder(&path, &acl)?,
        Step::Keep { path, acl } => tx.keep(path, acl)?,
        Step::Protect { path, acl } => tx.protect(&path, acl),
        Step::SetDetails { path, next_sequence, revision, guard } => {
            return set_details(tx, path, next_sequence, revision, guard);
        }
        Step::SetData { path, data, version } => return tx.set_data(&path, data, version, |_| ()),
        Step::SetAcl { path, acl, version } => return tx.set_acl(&path, acl, version),
        Step::Delete { path, version } => tx.delete(&path, version)?,
        Step::DeleteTree { path, version } => tx.delete_tree(&path, version)?,
        Step::DeletePart { path, version } => return tx.delete_part(&path, version),
        Step::Discard { path } if tx.tree.get(path.as_str()).is_some() => tx.delete(&path, None)?,
        Step::Discard { .. } => {}

        Step::Lock(step) => return step.apply(tx),
        Step::AgreeOnSize { path, size, idle } => {
            let is_idle = Condition::all_hold(&idle, tx.view())?;
            agree_on_size(tx, path, size, is_idle)?;
        }
        Step::Queue(step) => return step.apply(tx),
        Step::Counter(step) => return step.apply(tx),
        Step::Config(step) => return step.apply(tx),
        Step::Registry(step) => return step.apply(tx, None),
        Step::WithInstance(instance, step) => return write_instance(tx, *instance, *step),
        Step::Validated(verdict, step) => return tx.with_validation(Some(verdict), |tx| dispatch(tx, *step)),
        Step::Status(step) => return step.apply(tx),
        Step::Balancer(step) => return step.apply(tx),
    }
    Ok(Effect::None)
}

fn write_instance(tx: &mut Transaction<'_>, mut instance: Instance, mut step: Step) -> Result<Effect, Error> {
    match step {
        Step::Registry(step) => return step.apply(tx, Some(instance)),
        Step::Create(Create { target: Target::Exact(ref path), ref mut data, ref acl, .. })
        | Step::CreateHeld(Create { target: Target::Exact(ref path), ref mut data, ref acl, .. })
        | Step::CreateHeldWhenAbsent(Create {
            target: Target::Exact(ref path), ref mut data, ref acl, ..
        }) => {
            keep_drained(tx, path, Some(acl), data, &mut instance)?;
        }
        Step::SetData { ref path, ref mut data, .. } => keep_drained(tx, path, None, data, &mut instance)?,
        _ => {}
    }
    let (first_event, data) = (tx.events.len(), step.instance_data().cloned());
    let effect = dispatch(tx, step)?;
    let known = data.as_ref().map(|data| Decoded { data, instance: &instance });
    index_services(tx.tree, &tx.events[first_event..], known);
    Ok(effect)
}
