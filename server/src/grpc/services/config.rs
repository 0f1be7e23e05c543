use latchd_core::{Committed, Data, Version};
use latchd_proto::v1::*;
use latchd_recipes::{config, gray};

use crate::grpc::convert::{self, fenced};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::payload::{Value, WithField};
use crate::grpc::routes::Routes;
use crate::share::LARGE;

pub(super) fn add(routes: &mut Routes) {
    routes.write(|call, request: PublishRequest| {
        let value = Data::new(Some(&request.value))?;
        let acl = convert::acl_or_open(&request.acl, call.caller())?;
        let path = config::path(&request.name)?;
        let plan = config::publish(path.clone(), value, request.expected_revision.map(Version), acl);
        Ok((fenced(request.fence, config::with_message(plan, path, &request.message)?)?, published))
    });
    routes.write(|_, request: RollbackRequest| {
        let path = config::path(&request.name)?;
        let expected = request.expected_revision.map(Version);
        let plan = config::rollback(path.clone(), Version(request.revision), expected);
        Ok((fenced(request.fence, config::with_message(plan, path, &request.message)?)?, published))
    });
    routes.write(|_, request: DeleteConfigRequest| {
        let plan = config::delete(config::path(&request.name)?, request.expected_revision.map(Version));
        Ok((fenced(request.fence, plan)?, |_: &Committed| DeleteConfigResponse {}))
    });
    routes.read_as_asked(GetConfigRequest::consistency, |reading, request| {
        config::get(reading.tree, &config::path(&request.name)?, request.revision.map(Version))
            .map(|found| shared_revision(found, false))
    });
    routes.read(|reading, request: HistoryRequest| {
        let path = config::path(&request.name)?;
        let history = config::history(reading.tree, &path)?;
        reading.afford(|| history.iter().map(|revision| revision.data.bytes().len() / 512).sum())?;
        let revisions = history.into_iter().map(revision).collect();
        let release = gray::release(reading.tree, &path)?.map(|gray::Release { revision, audience }| {
            (gray_revision(revision), Audience { labels: audience.labels, percent: audience.percent })
        });
        let (gray, audience) = release.unzip();
        Ok(HistoryResponse { revisions, gray, audience })
    });
    routes.read(|reading, request: ListConfigsRequest| {
        reading.afford(|| {
            reading.tree.read(&config::root()).map_or(0, |root| root.descendant_count().min(LARGE))
        })?;
        let (names, next) =
            paging::page_of_names(config::names(reading.tree, &request.under, &request.after)?, PAGE_ITEMS);
        Ok(ListConfigsResponse { names, next })
    });
    routes.write(|_, StartGrayRequest { name, value, audience, fence, message }| {
        let Audience { labels, percent } = audience.unwrap_or_default();
        let path = config::path(&name)?;
        let plan = gray::start(path.clone(), Data::new(Some(&value))?, &gray::Audience { labels, percent })?;
        Ok((
            fenced(fence, config::with_message(plan, path, &message)?)?,
            |_: &Committed| StartGrayResponse {},
        ))
    });
    routes.write(|_, PromoteGrayRequest { name, fence, message }| {
        let path = config::path(&name)?;
        Ok((fenced(fence, config::with_message(gray::promote(path.clone()), path, &message)?)?, published))
    });
    routes.write(|_, AbortGrayRequest { name, fence }| {
        Ok((fenced(fence, gray::abort(config::path(&name)?))?, |_: &Committed| AbortGrayResponse {}))
    });
}

fn published(done: &Committed) -> PublishResponse {
    PublishResponse { revision: done.last_stat().version.0, zxid: done.zxid.0 }
}

/// Its value is not copied.
pub(super) fn shared_revision(mut found: latchd_core::Revision, gray: bool) -> WithField<Revision, Value> {
    const VALUE: u32 = 2;
    let value = Value(std::mem::take(&mut found.data));
    WithField::new(Revision { gray, ..revision(found) }, VALUE, Some(value))
}

fn revision(revision: latchd_core::Revision) -> Revision {
    let latchd_core::Revision { version, data, zxid, time, note } = revision;
    Revision {
        revision: version.0,
        value: data.bytes().to_vec(),
        zxid: zxid.0,
        published_ms: time,
        gray: false,
        author: note.author.into(),
        message: note.message.into(),
    }
}

fn gray_revision(in_gray: latchd_core::Revision) -> Revision {
    Revision { gray: true, ..revision(in_gray) }
}
