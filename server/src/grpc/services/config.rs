use latchd_core::{Committed, Data, Error, Event, EventKind, Path, Version, View, Zxid};
use latchd_proto::v1::*;
use latchd_recipes::config;
use latchd_replica::Topic;

use crate::grpc::convert::{self, PAGE_ITEMS, fenced};
use crate::grpc::feed::{Feed, Start};
use crate::grpc::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    routes.write(|call, request: PublishRequest| {
        let (value, acl) =
            (Data::new(Some(&request.value))?, convert::acl_or_open(&request.acl, call.caller())?);
        let plan =
            config::publish(config::path(&request.name)?, value, request.expected_revision.map(Version), acl);
        Ok((fenced(request.fence, plan)?, published))
    });
    routes.write(|_, request: RollbackRequest| {
        let (to, expected) = (Version(request.revision), request.expected_revision.map(Version));
        Ok((fenced(request.fence, config::rollback(config::path(&request.name)?, to, expected))?, published))
    });
    routes.write(|_, request: DeleteConfigRequest| {
        let plan = config::delete(config::path(&request.name)?, request.expected_revision.map(Version));
        Ok((fenced(request.fence, plan)?, |_: &Committed| DeleteConfigResponse {}))
    });
    routes.read_as_asked(GetConfigRequest::consistency, |reading, request| {
        config::get(reading.tree, &config::path(&request.name)?, request.revision.map(Version)).map(revision)
    });
    routes.read(|reading, request: HistoryRequest| {
        let revisions = config::history(reading.tree, &config::path(&request.name)?)?;
        Ok(HistoryResponse { revisions: revisions.into_iter().map(revision).collect() })
    });
    routes.read(|reading, request: ListConfigsRequest| {
        let (names, next) =
            convert::page_of_names(config::names(reading.tree, &request.under, &request.after)?, PAGE_ITEMS);
        Ok(ListConfigsResponse { names, next })
    });
    routes.feed(|request: SubscribeRequest| {
        Ok(Subscriber { path: config::path(&request.name)?, after: request.after_zxid })
    });
}

fn published(done: &Committed) -> PublishResponse {
    PublishResponse { revision: done.last_stat().version.0, zxid: done.zxid.0 }
}

fn revision(revision: latchd_core::Revision) -> Revision {
    let latchd_core::Revision { version, data, zxid, time } = revision;
    Revision { revision: version.0, value: data.bytes().to_vec(), zxid: zxid.0, published_ms: time }
}

fn update(current: Option<latchd_core::Revision>) -> SubscribeResponse {
    SubscribeResponse { current: current.map(revision), gap: false }
}

struct Subscriber {
    path: Path,
    after: u64,
}

impl Feed for Subscriber {
    type Item = SubscribeResponse;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Node(self.path.clone())]
    }

    fn resume_after(&self) -> Option<Zxid> {
        (self.after != 0).then_some(Zxid(self.after))
    }

    fn missed(&mut self, tree: View<'_>, zxid: Zxid) -> Result<Option<Vec<SubscribeResponse>>, Error> {
        Ok(config::published_after(tree, &self.path, zxid)?
            .map(|missed| missed.into_iter().map(Some).map(update).collect()))
    }

    fn page(&mut self, tree: View<'_>, start: Start) -> Result<(SubscribeResponse, bool), Error> {
        Ok((
            SubscribeResponse { gap: start == Start::AfterGap, ..update(config::current(tree, &self.path)?) },
            false,
        ))
    }

    /// Only the last change of a transaction was ever visible.
    fn changed(&mut self, tree: View<'_>, changes: &[&Event]) -> Result<Vec<SubscribeResponse>, Error> {
        changes.iter().try_for_each(|change| tree.require_read(change))?;
        let has_news = |change: &&&Event| match change.kind {
            EventKind::AclChanged => false,
            // It only leads to other names.
            EventKind::Created => !change.data.is_null() || changes.len() > 1,
            EventKind::DataChanged | EventKind::Deleted => true,
        };
        Ok(changes.iter().rfind(has_news).map(|change| update(change.revision())).into_iter().collect())
    }
}
