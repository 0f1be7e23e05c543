//! Finds the steps that write a config's value, and gives each its verdict.

use latchd_core::{
    Caller, ConfigStep, CounterStep, Data, Error, Node, Path, Permissions, Schema, State, Step, Validation,
    Zxid,
};
use latchd_recipes::config;

use super::rules::first_fault;

/// Each may take about a second.
const VALUES_PER_WRITE: usize = 16;

fn config_written_by(step: &Step) -> Option<&Path> {
    match step {
        Step::Config(ConfigStep::SetGray { data, .. }) if data.is_null() => None,
        Step::SetData { path, .. }
        | Step::Counter(CounterStep::Change { path, .. })
        | Step::Config(
            ConfigStep::Publish { path, .. }
            | ConfigStep::RollBack { path, .. }
            | ConfigStep::SetGray { path, .. },
        ) => config::is_config(path).then_some(path),
        _ => None,
    }
}

/// A caller who may not write there is refused in any case, and gets no work done.
fn schema_for<'a>(
    state: &'a State,
    caller: &'a Caller,
    step: &Step,
) -> Option<(&'a Node, &'a (Schema, Zxid))> {
    let node = state.view(caller).access(config_written_by(step)?, Permissions::WRITE).ok()?;
    Some((node, node.schema()?))
}

pub(crate) fn writes_config(steps: &[Step]) -> bool {
    steps.iter().any(|step| config_written_by(step).is_some())
}

pub(crate) fn needs_validation(state: &State, caller: &Caller, steps: &[Step]) -> bool {
    steps.iter().any(|step| schema_for(state, caller, step).is_some())
}

/// A bad value is logged too, so that it is refused in its turn, and only if the schema is still the same.
pub(crate) fn validate(state: &State, caller: &Caller, steps: &mut [Step]) {
    let mut count = 0;
    for step in steps {
        let Some((node, (schema, declared))) = schema_for(state, caller, step) else { continue };
        let fault = Error::check_room("values with a schema in one write", count, VALUES_PER_WRITE)
            .and_then(|()| fault_of(step, node, schema));
        count += 1;
        *step = match fault {
            Ok(fault) => Step::Validated(Validation { schema: *declared, fault }, step.clone().into()),
            Err(error) => Step::Fail(error),
        };
    }
}

fn fault_of(step: &Step, node: &Node, schema: &Schema) -> Result<Option<String>, Error> {
    let value = match step {
        Step::SetData { data, .. }
        | Step::Config(ConfigStep::Publish { data, .. } | ConfigStep::SetGray { data, .. }) => data.clone(),
        Step::Config(ConfigStep::RollBack { to, .. }) => {
            match node.revisions().find(|old| old.version == *to) {
                Some(earlier) => earlier.data,
                None => return Ok(Some(format!("there is no revision {} to validate", to.0))),
            }
        }
        _ => return Ok(Some("it has a schema, and cannot be a counter".into())),
    };
    Ok(first_fault(schema, &[&value])?.map(|(_, fault)| fault.to_string()))
}

/// Fails unless the schema is sound, and the node's value and gray release fit it.
pub(crate) fn check_declaration(schema: &Schema, node: Option<&Node>) -> Result<(), Error> {
    let gray = node.and_then(Node::gray_release).map(|gray| &gray.data);
    let values = node.map(|node| &node.data).into_iter().chain(gray);
    let values: Vec<&Data> = values.filter(|value| !value.is_null()).collect();
    let Some((index, fault)) = first_fault(schema, &values)? else { return Ok(()) };
    let what = if index == 0 { "the present value" } else { "the gray release" };
    Err(Error::BadValue(format!("{what} does not fit the schema: {fault}")))
}
