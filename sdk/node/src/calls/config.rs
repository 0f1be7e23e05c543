//! Config values.

use std::path::PathBuf;
use std::rc::Rc;

use latchd_client::{Answerer, Client};
use napi::Result;

use super::{Task, send, subscription, task, unknown};
use crate::args::{Args, Labels, with_options};
use crate::value::{Value, object};

pub fn call(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    if method == "names" {
        let under = args.string("under")?;
        return Ok(task(async move { client.config_names(&under).await }));
    }
    let config = client.config(args.string("name")?);
    match method {
        "publish" => send!(args, config.publish(args.bytes("value")?),
            "message" => message(String), "ifRevision" => if_revision(_), "acl" => acl(_),
            "fence" => fence(_)),
        "get" => send!(args, config.get(), "revision" => revision(_), "local" => local()),
        "rollback" => send!(args, config.rollback(args.required("revision")?),
            "message" => message(String), "ifRevision" => if_revision(_), "fence" => fence(_)),
        "delete" => send!(args, config.delete(), "ifRevision" => if_revision(_), "fence" => fence(_)),
        "startGray" => {
            let start = config.start_gray(args.bytes("value")?, args.required("audience")?);
            send!(args, start, "message" => message(String), "fence" => fence(_))
        }
        "promoteGray" => {
            send!(args, config.promote_gray(), "message" => message(String), "fence" => fence(_))
        }
        "abortGray" => send!(args, config.abort_gray(), "fence" => fence(_)),
        "gray" => Ok(task(async move { config.gray().await })),
        "history" => Ok(task(async move { config.history().await })),
        "diff" => send!(args, config.diff(), "since" => since(_), "upTo" => up_to(_)),
        "setSchema" => {
            let set = config.set_schema(&args.string("format")?, &args.or_default::<String>("jsonSchema")?);
            send!(args, set, "acl" => acl(_), "fence" => fence(_))
        }
        "schema" => Ok(task(async move { config.schema().await })),
        "waitApplied" => {
            let (revision, wait) = (args.required("revision")?, args.required("wait")?);
            Ok(task(async move { config.wait_applied(revision, wait).await }))
        }
        "waitGrayApplied" => {
            let wait = args.required("wait")?;
            Ok(task(async move { config.wait_gray_applied(wait).await }))
        }
        "subscribe" => {
            let labels: Labels = args.or_default("labels")?;
            let config = labels.into_iter().fold(config, |config, (key, value)| config.label(key, value));
            let config = with_options!(args, config, "subscriberId" => subscriber_id(String));
            let config = args
                .optional::<PathBuf>("cacheFile")?
                .into_iter()
                .fold(config, |config, file| config.cache_file(file));
            Ok(task(async move { config.subscribe().await.map(subscription::handle) }))
        }
        "subscribers" => Ok(task(async move {
            let members = config.subscribers().await?;
            Ok(Value::list(members.into_iter().map(|(member, answer)| match answer {
                Ok(subscribers) => object! { member, subscribers },
                Err(failure) => object! { member, failure },
            })))
        })),
        _ => Err(unknown(method)),
    }
}

pub fn answer(answerer: Rc<Answerer>, method: &str, args: &mut Args) -> Result<Task> {
    match method {
        "acknowledge" => answerer.acknowledge(),
        "reject" => answerer.reject(&args.string("reason")?),
        _ => return Err(unknown(method)),
    }
    Ok(super::answer(()))
}
