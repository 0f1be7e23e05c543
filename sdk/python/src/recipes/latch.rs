//! Leader election.

use pyo3::prelude::*;

use crate::arguments::{Acl, Seconds};
use crate::call::Handle;
use crate::client::{Client, run_loop};
use crate::ticket::in_line;
use crate::values::Object;

/// An election. The candidate that came first leads.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Latch(Handle<latchd_client::Latch>);

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, acl=None))]
    fn latch(&self, path: String, acl: Option<Acl>) -> Latch {
        Latch(self.0.map(|client| with!(client.latch(path), acl)))
    }

    fn lead_in_turns<'py>(
        this: &Bound<'py, Self>,
        path: &str,
        id: &str,
        term: Object,
    ) -> PyResult<Bound<'py, PyAny>> {
        run_loop(&this.get().0.caller, "lead_in_turns", (this, path, id, term).into_pyobject(this.py())?)
    }

    /// For `latchd._loops`.
    fn _next_turn(&self, path: String, id: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.next_turn(&path, &id).await })
    }
}

#[pymethods]
impl Latch {
    #[pyo3(signature = (id, *, wait=None, delay=None))]
    fn campaign(&self, id: String, wait: Option<Seconds>, delay: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|latch| async move { with!(latch, wait, delay).campaign(id).await })
    }

    #[pyo3(signature = (id, *, wait=None, delay=None))]
    fn stand(&self, id: String, wait: Option<Seconds>, delay: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|latch| async move { in_line(with!(latch, wait, delay).stand(id)).await })
    }

    fn hand_over(&self, to: String) -> PyResult<Object> {
        self.0.run(|latch| async move { latch.hand_over(to).await })
    }

    fn leader(&self) -> PyResult<Object> {
        self.0.run(|latch| async move { latch.leader().await })
    }

    fn participants(&self) -> PyResult<Object> {
        self.0.run(|latch| async move { latch.participants().await })
    }

    fn observe(&self) -> PyResult<Object> {
        self.0.run(|latch| async move { latch.observe().await })
    }
}
