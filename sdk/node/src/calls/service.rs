//! The registry and the balancer.

use std::rc::Rc;

use latchd_client::{Check, CheckRuns, Client, Instance};
use napi::Result;

use super::hold::Hold;
use super::{Task, answer, subscription, task, unknown};
use crate::args::{Args, Labels, with_options};
use crate::value::{Value, object};

pub fn call(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    if method == "names" {
        return Ok(task(async move { client.service_names().await }));
    }
    let service = with_options!(args, client.service(args.string("name")?), 
        "acl" => acl(_), "zone" => zone(String), "includeUnhealthy" => include_unhealthy());
    let matching: Labels = args.or_default("matching")?;
    let service = matching.into_iter().fold(service, |service, (key, value)| service.matching(key, value));
    Ok(match method {
        "register" => {
            let instance: Instance = args.required("instance")?;
            task(async move { service.register(instance).await.map(Hold::Registration) })
        }
        "registerChecked" => {
            let instance: Instance = args.required("instance")?;
            let mut timing: Args = args.required("timing")?;
            let (check, runs) = Check::delegated();
            let check = with_options!(timing, check,
                "interval" => interval(_), "timeout" => timeout(_),
                "failures" => failures(_), "passes" => passes(_));
            timing.finish()?;
            task(async move {
                let granted = Hold::Registration(service.register_checked(instance, check).await?);
                Ok(object! { granted, runs: Value::Handle(Rc::new(runs)) })
            })
        }
        "registerPersistent" => {
            let instance: Instance = args.required("instance")?;
            task(async move { service.register_persistent(instance).await })
        }
        "update" => {
            let instance = args.required("instance")?;
            task(async move { service.update(instance).await })
        }
        "drain" => {
            let id = args.string("id")?;
            task(async move { service.drain(id).await })
        }
        "undrain" => {
            let id = args.string("id")?;
            task(async move { service.undrain(id).await })
        }
        "deregister" => {
            let id = args.string("id")?;
            task(async move { service.deregister(id).await })
        }
        "reportLoad" => {
            let (id, load) = (args.string("id")?, args.required("load")?);
            task(async move { service.report_load(id, load).await })
        }
        "instances" => task(async move { service.instances().await }),
        "watch" => task(async move { service.watch().await.map(subscription::handle) }),
        "pick" => task(async move { service.pick().await.map(Hold::Pick) }),
        _ => return Err(unknown(method)),
    })
}

pub fn on_check(runs: Rc<CheckRuns>, method: &str, args: &mut Args) -> Result<Task> {
    Ok(match method {
        "after" => {
            let due = Rc::unwrap_or_clone(runs).after(args.required("last")?);
            task(async move { Ok(due.await) })
        }
        "finish" => {
            runs.finish(args.required("number")?, args.optional("failure")?);
            answer(true)
        }
        _ => return Err(unknown(method)),
    })
}
