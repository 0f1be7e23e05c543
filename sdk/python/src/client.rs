//! Connecting, and the client itself. The tree and each recipe add their own methods to it.

use std::path::PathBuf;

use latchd_client::ConnectOptions;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tokio_util::sync::CancellationToken;

use crate::arguments::{Acl, Seconds};
use crate::call::{Caller, Handle, Mode};
use crate::error::Fault;
use crate::runtime::{Runtime, sockets};
use crate::values::{Object, to_python};

/// A connection to a cluster, with one session at a time.
#[pyclass(frozen, generic, weakref, module = "latchd")]
pub struct Client(pub Handle<latchd_client::Client>);

to_python!(for latchd_client::Client, |client, py, &Caller { runtime, mode, .. }| {
    let caller = Caller::new(runtime, mode, runtime.close_later(client.clone()));
    Ok(Py::new(py, Client(Handle { caller, recipe: client }))?.into_any())
});

#[pyfunction]
#[pyo3(signature = (
    is_async, servers, *, session_timeout=None, connect_timeout=None, logins=None, cacert=None, cert=None,
    key=None, server_name=None, only_given_servers=None, in_order=false, without_session=false,
    allow_offline=false, default_acl=None
))]
pub fn connect(
    py: Python<'_>,
    is_async: bool,
    servers: Option<String>,
    session_timeout: Option<Seconds>,
    connect_timeout: Option<Seconds>,
    logins: Option<Vec<(String, String)>>,
    cacert: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    server_name: Option<String>,
    only_given_servers: Option<bool>,
    in_order: bool,
    without_session: bool,
    allow_offline: bool,
    default_acl: Option<Acl>,
) -> PyResult<Object> {
    let options = ConnectOptions {
        servers,
        only_given_servers,
        logins,
        session_timeout: session_timeout.map(|timeout| timeout.0),
        connect_timeout: connect_timeout.map(|timeout| timeout.0),
        cacert,
        cert,
        key,
        server_name,
    };
    let builder = options.or_env().and_then(|options| options.builder()).map_err(Fault::Call)?;
    let builder =
        with!(builder.connector(sockets::connect), default_acl; in_order, without_session, allow_offline);
    let runtime = Runtime::get(py)?;
    let mode = if is_async { Mode::Async } else { Mode::Blocking };
    Caller::new(runtime, mode, CancellationToken::new()).run(runtime.run_as_task(builder.connect()))
}

impl Client {
    /// A forked child has no session.
    fn session(&self) -> Option<&latchd_client::Client> {
        self.0.caller.check_process().ok().map(|()| &self.0.recipe)
    }

    fn close_on(&self, caller: &Caller, raised: Option<&Bound<'_, PyAny>>) -> PyResult<Object> {
        let client = self.0.recipe.clone();
        let closing = caller.closing();
        caller.end_block(raised, Ok(()), async move {
            let _ends_background_tasks = closing.drop_guard();
            Ok(client.close().await?)
        })
    }
}

#[pymethods]
impl Client {
    #[getter]
    fn session_id(&self) -> Option<u64> {
        self.session()?.session_id()
    }

    #[getter]
    fn session_timeout(&self) -> Option<f64> {
        Some(self.session()?.session_timeout()?.as_secs_f64())
    }

    #[getter]
    fn valid_for(&self) -> f64 {
        self.session().map_or(0.0, |client| client.valid_for().as_secs_f64())
    }

    #[getter]
    fn server(&self) -> Option<String> {
        self.session()?.server()
    }

    fn pipelined(&self) -> Self {
        Self(Handle { caller: self.0.caller.in_mode(Mode::Pipelined), recipe: self.0.recipe.clone() })
    }

    fn close(&self) -> PyResult<Object> {
        self.close_on(&self.0.caller, None)
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().0.caller.blocking("with").map(|_| this)
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __exit__(
        &self,
        _class: Object,
        raised: Option<&Bound<'_, PyAny>>,
        _traceback: Object,
    ) -> PyResult<Object> {
        self.close_on(&self.0.caller.blocking("with")?, raised)
    }

    fn __aenter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        this.get().0.caller.check_async("with")?;
        this.py().import("latchd._asyncio")?.call_method1("ready", (this,))
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __aexit__(
        &self,
        _class: Object,
        raised: Option<&Bound<'_, PyAny>>,
        _traceback: Object,
    ) -> PyResult<Object> {
        self.close_on(&self.0.caller, raised)
    }

    fn __repr__(&self) -> String {
        match self.server() {
            Some(server) => format!("<latchd.Client connected to {server}>"),
            None => "<latchd.Client not connected>".into(),
        }
    }
}

/// Runs a function of `latchd._loops`, which calls back into the user's code, in the caller's mode.
pub fn run_loop<'py>(
    caller: &Caller,
    name: &str,
    arguments: Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let loops = arguments.py().import("latchd._loops")?;
    let coroutine = || loops.call_method1(name, arguments);
    match caller.mode {
        Mode::Async => coroutine(),
        Mode::Blocking => loops.call_method1("finish", (coroutine()?,)),
        Mode::Pipelined => Err(pyo3::exceptions::PyTypeError::new_err(format!("{name} cannot be pipelined"))),
    }
}
