//! Connecting, the session and closing.

use std::rc::Rc;

use latchd_client::{Client, ConnectOptions};
use napi::Result;
use tokio_util::task::AbortOnDropHandle;

use super::{Task, answer, task, unknown};
use crate::args::{Args, Labels};
use crate::background::Background;
use crate::value::Value;

pub fn connect(background: Rc<Background>, args: &mut Args) -> Result<Task> {
    let options = ConnectOptions {
        servers: args.optional("servers")?,
        only_given_servers: args.optional("onlyGivenServers")?,
        logins: args.optional("logins")?,
        session_timeout: args.optional("sessionTimeout")?,
        connect_timeout: args.optional("connectTimeout")?,
        cacert: args.optional("cacert")?,
        cert: args.optional("cert")?,
        key: args.optional("key")?,
        server_name: args.optional("serverName")?,
    };
    // A worker's `process.env` is not the environment of the process.
    let variables: Labels = args.required("variables")?;
    let acl = args.or_default("defaultAcl")?;
    let in_order = args.or_default("inOrder")?;
    let without_session = args.or_default("withoutSession")?;
    let allow_offline = args.or_default("allowOffline")?;
    Ok(task(async move {
        let options = options.or_variables(|name| variables.get(name).map(Into::into))?;
        let mut builder = options.builder()?.default_acl(acl);
        if in_order {
            builder = builder.in_order();
        }
        if without_session {
            builder = builder.without_session();
        }
        if allow_offline {
            builder = builder.allow_offline();
        }
        let client = in_background(builder.connect()).await?;
        Ok(Value::Handle(background.adopt(client)))
    }))
}

/// For work that dials: its timeouts must not run out because the event loop is blocked.
pub async fn in_background<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    AbortOnDropHandle::new(tokio::spawn(work)).await.expect("the runtime outlasts its calls")
}

pub fn call(client: Rc<Client>, method: &str) -> Result<Task> {
    Ok(match method {
        "sessionId" => answer(client.session_id()),
        "sessionTimeout" => answer(client.session_timeout()),
        "validFor" => answer(client.valid_for()),
        "server" => answer(client.server()),
        "close" => task(async move { client.close().await }),
        _ => return Err(unknown(method)),
    })
}
