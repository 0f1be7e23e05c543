use latchd_core::{Error, Path, Topic, TreeView, Zxid};
use latchd_proto::v1::*;
use latchd_recipes::claim::ClaimOptions;
use latchd_recipes::latch::{self, Latch};
use latchd_recipes::lock_admin::{self, Inspection};
use prost::Message;

use super::lock::{claim, grant};
use super::lock_admin::afford_claims;
use crate::grpc::convert;
use crate::grpc::feed::{Change, Feed, Start};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::routes::{Authority, Routes};
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.leasable_hold("Latch/Hold", "latch", |call, request: CampaignRequest| {
        let candidate =
            ClaimOptions { delay_ms: request.delay_ms, ..claim(call, "", &request.id, &request.acl)? };
        Ok(Acquire {
            recipe: Latch { path: Path::parse(&request.path)?, candidate },
            wait_ms: request.wait_ms,
            reply: grant,
        })
    });
    routes.read(|reading, request: GetLeaderRequest| {
        let path = Path::parse(&request.path)?;
        afford_claims(reading, &path)?;
        let latch = Inspection::of(reading.tree, &path)?;
        let candidates =
            latch.iter().flat_map(|latch| latch.holders().chain(latch.waiters())).map(convert::claimant);
        let (participants, _) = paging::page(candidates, PAGE_ITEMS, Message::encoded_len);
        Ok(GetLeaderResponse {
            leader: latch::leader(reading.tree, &path)?.map(convert::claimant),
            participants,
        })
    });
    routes
        .feed(|_, request: ObserveRequest| Ok(Observer { path: Path::parse(&request.path)?, leader: None }));
    routes.intervene(Authority::Caller, |reading, HandOverRequest { path, to }| {
        let path = Path::parse(&path)?;
        afford_claims(reading, &path)?;
        Ok((latch::hand_over(reading.tree, &path, &to)?, HandOverResponse {}))
    });
}

struct Observer {
    path: Path,
    leader: Option<Claimant>,
}

impl Observer {
    fn look(&mut self, tree: TreeView<'_>) -> Result<(), Error> {
        self.follow(latch::leader(tree, &self.path)?);
        Ok(())
    }

    /// Whether the leader is another than before.
    fn follow(&mut self, leader: Option<lock_admin::Claimant>) -> bool {
        let before = std::mem::replace(&mut self.leader, leader.map(convert::claimant));
        before.as_ref().map(|leader| &leader.node) != self.leader.as_ref().map(|leader| &leader.node)
    }

    fn response(&self) -> ObserveResponse {
        ObserveResponse { leader: self.leader.clone() }
    }
}

impl Feed for Observer {
    type Item = ObserveResponse;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Subtree(self.path.clone())]
    }

    /// The present leader is the whole state, so it is sent unless the candidates have not changed.
    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<ObserveResponse>>, Error> {
        self.look(tree)?;
        let moved = self.leader.is_none() || tree.read(&self.path)?.pzxid() > zxid;
        Ok(Some(moved.then(|| self.response()).into_iter().collect()))
    }

    fn page(&mut self, tree: TreeView<'_>, _: &Start) -> Result<(ObserveResponse, Option<String>), Error> {
        self.look(tree)?;
        Ok((self.response(), None))
    }

    fn changed(
        &mut self,
        tree: TreeView<'_>,
        change: Change<'_>,
    ) -> Result<impl IntoIterator<Item = ObserveResponse>, Error> {
        tree.find(&self.path)?;
        Ok(self.follow(latch::leader_by(tree, &self.path, change.first_claim)).then(|| self.response()))
    }
}
