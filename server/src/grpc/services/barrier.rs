use latchd_core::{Committed, Error, EventKind, Path, Topic, TreeView, Zxid};
use latchd_proto::v1::*;
use latchd_recipes::barrier;
use latchd_recipes::double_barrier::{self, DoubleBarrier};

use super::lock::claim;
use crate::grpc::convert;
use crate::grpc::feed::{Change, Feed, Start};
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.write(|call, SetBarrierRequest { path, acl }| {
        Ok((
            barrier::set(Path::parse(&path)?, convert::acl_or_open(&acl, call.caller())?),
            |_: &Committed| SetBarrierResponse {},
        ))
    });
    routes.write(|_, RemoveBarrierRequest { path }| {
        Ok((barrier::remove(Path::parse(&path)?), |_: &Committed| RemoveBarrierResponse {}))
    });
    routes.feed(|_, WaitAtBarrierRequest { path }| {
        Ok(Gate { path: Path::parse(&path)?, round: None, is_open: false })
    });

    routes.hold("DoubleBarrier/Hold", "double_barrier", |call, request: EnterRequest| {
        let member = claim(call, "", &request.label, &request.acl)?;
        let recipe = DoubleBarrier::new(Path::parse(&request.path)?, request.size, member)?;
        Ok(Acquire {
            recipe,
            wait_ms: request.wait_ms,
            reply: |round, hold| Entered { hold: hold.0, round: round.0 },
        })
    });
    routes.feed(|_, AwaitOthersRequest { path, round }| {
        Ok(Gate { path: Path::parse(&path)?, round: Some(Zxid(round)), is_open: false })
    });
}

/// Opens when a barrier is removed, or when a round of a double barrier is over.
struct Gate {
    path: Path,
    round: Option<Zxid>,
    is_open: bool,
}

impl Gate {
    /// Gives the last message, if it has opened since `zxid`.
    fn look(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Vec<Passage>, Error> {
        self.is_open = match self.round {
            Some(round) => double_barrier::is_over(tree, &self.path, round)?,
            None => !barrier::is_up_since(tree, &self.path, zxid)?,
        };
        Ok(Vec::from_iter(self.is_open.then_some(Passage { open: true })))
    }
}

impl Feed for Gate {
    type Item = Passage;

    fn topics(&self) -> Vec<Topic> {
        vec![if self.round.is_some() {
            Topic::Children(self.path.clone())
        } else {
            Topic::Node(self.path.clone())
        }]
    }

    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<Passage>>, Error> {
        self.look(tree, zxid).map(Some)
    }

    fn page(&mut self, tree: TreeView<'_>, _: &Start) -> Result<(Passage, Option<String>), Error> {
        Ok((self.look(tree, Zxid(u64::MAX))?.pop().unwrap_or_default(), None))
    }

    fn changed(
        &mut self,
        tree: TreeView<'_>,
        Change { events: changes, .. }: Change<'_>,
    ) -> Result<impl IntoIterator<Item = Passage>, Error> {
        let removed = changes.iter().any(|change| change.kind == EventKind::Deleted);
        // Whatever is there after a removal was made since.
        self.look(tree, Zxid(if removed { 0 } else { u64::MAX }))
    }

    fn is_over(&self) -> bool {
        self.is_open
    }
}
