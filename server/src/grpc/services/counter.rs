use latchd_core::{Arithmetic, Committed, Error, EventKind, Path, Topic, TreeView};
use latchd_proto::v1::*;
use latchd_recipes::counter::{self, Counted};

use crate::grpc::convert::{acl_or_open, fenced};
use crate::grpc::feed::{Change, Feed, Start};
use crate::grpc::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    routes.read_as_asked(GetCounterRequest::consistency, |reading, request| {
        Ok(CounterValue { value: counter::value(reading.tree, &Path::parse(&request.path)?)? })
    });
    routes.write(|call, AddRequest { path, delta, acl, fence }| {
        let plan =
            counter::change(Path::parse(&path)?, Arithmetic::Add(delta), acl_or_open(&acl, call.caller())?);
        Ok((fenced(fence, plan)?, change))
    });
    routes.write(|call, SetCounterRequest { path, value, expected, acl, fence }| {
        let plan = counter::change(
            Path::parse(&path)?,
            Arithmetic::Set { value, expected },
            acl_or_open(&acl, call.caller())?,
        );
        Ok((fenced(fence, plan)?, change))
    });
    routes.feed(|_, WatchCounterRequest { path }| Ok(Watch(Path::parse(&path)?)));
    routes.write(|call, ReserveIdsRequest { path, count, acl }| {
        let plan = counter::reserve_ids(Path::parse(&path)?, count.max(1), acl_or_open(&acl, call.caller())?);
        Ok((plan, |done: &Committed| {
            let Counted { before, after } = counter::counted(done);
            IdBlock { first: before.saturating_add(1), last: after }
        }))
    });
}

fn change(done: &Committed) -> CounterChange {
    let Counted { before, after } = counter::counted(done);
    CounterChange { before, after }
}

struct Watch(Path);

impl Feed for Watch {
    type Item = CounterValue;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Node(self.0.clone())]
    }

    fn page(&mut self, tree: TreeView<'_>, _: &Start) -> Result<(CounterValue, Option<String>), Error> {
        Ok((CounterValue { value: counter::value(tree, &self.0)? }, None))
    }

    fn changed(
        &mut self,
        tree: TreeView<'_>,
        Change { events: changes, .. }: Change<'_>,
    ) -> Result<impl IntoIterator<Item = CounterValue>, Error> {
        changes.iter().try_for_each(|change| tree.require_read(change))?;
        let last = changes
            .iter()
            .rfind(|change| !matches!(change.kind, EventKind::AclChanged | EventKind::RecipeStateChanged));
        last.map(|change| Ok(CounterValue { value: change.data.number(&self.0)? })).transpose()
    }
}
