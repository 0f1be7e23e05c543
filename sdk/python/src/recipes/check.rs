//! A health check, whose function `latchd._checks` calls.

use futures_util::FutureExt;
use latchd_client::Check;
use pyo3::prelude::*;

use crate::arguments::Seconds;
use crate::call::{Caller, Handle, Mode};
use crate::values::Object;

/// The runs of a check, as they fall due.
#[pyclass(frozen, module = "latchd._native")]
pub struct CheckRuns(Handle<latchd_client::CheckRuns>);

#[pymethods]
impl CheckRuns {
    fn after(&self, last: u64) -> PyResult<Object> {
        self.0.run(|runs| runs.after(last).map(Ok))
    }

    fn finish(&self, number: u64, failure: Option<String>) {
        if self.0.caller.check_process().is_ok() {
            self.0.recipe.finish(number, failure);
        }
    }
}

/// Takes a `latchd.Check` or a function. Python calls that for as long as the result lives.
pub fn start(caller: &Caller, given: &Bound<'_, PyAny>) -> PyResult<Check> {
    let checks = given.py().import("latchd._checks")?;
    let given = checks.call_method1("as_check", (given,))?;
    let Seconds(interval) = given.getattr("interval")?.extract()?;
    let Seconds(timeout) = given.getattr("timeout")?.extract()?;
    let failures = given.getattr("failures")?.extract()?;
    let passes = given.getattr("passes")?.extract()?;
    let function = given.getattr("function")?;

    let (check, recipe) = Check::delegated();
    if caller.mode == Mode::Async {
        let runs = CheckRuns(Handle { caller: caller.clone(), recipe });
        checks.call_method1("run_in_tasks", (function, runs, timeout.as_secs_f64()))?;
    } else {
        let runs = CheckRuns(Handle { caller: caller.in_mode(Mode::Blocking), recipe });
        checks.call_method1("run_in_threads", (function, runs))?;
    }
    Ok(check.interval(interval).timeout(timeout).failures(failures).passes(passes))
}
