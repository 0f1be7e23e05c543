use latchd_core::{Error, Event, Path, View, Zxid};
use latchd_proto::v1::{
    CampaignRequest, GetLeaderRequest, GetLeaderResponse, ObserveRequest, ObserveResponse,
};
use latchd_recipes::latch;
use latchd_recipes::line::{self, Claimant};
use latchd_replica::Topic;
use prost::Message;

use super::lock::{claim, in_line};
use crate::grpc::convert::{self, PAGE_ITEMS};
use crate::grpc::feed::{Feed, Start};
use crate::grpc::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Latch/Hold", "latch", |call, request: CampaignRequest| {
        let candidate = claim(call, "", &request.id, &request.acl)?;
        Ok(in_line(latch::plan(Path::parse(&request.path)?, candidate), request.wait_ms, latch::evaluate))
    });
    routes.read(|reading, request: GetLeaderRequest| {
        let path = Path::parse(&request.path)?;
        let candidates = line::claimants(reading.tree, &path)?.1.map(convert::claimant);
        let (participants, _) = convert::page(candidates, PAGE_ITEMS, Message::encoded_len);
        Ok(GetLeaderResponse { leader: participants.first().cloned(), participants })
    });
    routes.feed(|request: ObserveRequest| Ok(Observer { path: Path::parse(&request.path)?, leader: None }));
}

struct Observer {
    path: Path,
    leader: Option<Claimant>,
}

impl Observer {
    /// Whether the leader is another than before.
    fn look(&mut self, tree: View<'_>) -> Result<bool, Error> {
        let leader = latch::leader(tree, &self.path)?;
        Ok(std::mem::replace(&mut self.leader, leader) != self.leader)
    }

    fn response(&self) -> ObserveResponse {
        ObserveResponse { leader: self.leader.clone().map(convert::claimant) }
    }
}

impl Feed for Observer {
    type Item = ObserveResponse;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Children(self.path.clone())]
    }

    /// The present leader is the whole state, so it is sent unless the line has not moved.
    fn missed(&mut self, tree: View<'_>, zxid: Zxid) -> Result<Option<Vec<ObserveResponse>>, Error> {
        self.look(tree)?;
        let moved = tree.find(&self.path)?.is_none_or(|latch| latch.pzxid() > zxid);
        Ok(Some(moved.then(|| self.response()).into_iter().collect()))
    }

    fn page(&mut self, tree: View<'_>, _: Start) -> Result<(ObserveResponse, bool), Error> {
        self.look(tree)?;
        Ok((self.response(), false))
    }

    fn changed(&mut self, tree: View<'_>, _: &[&Event]) -> Result<Vec<ObserveResponse>, Error> {
        Ok(self.look(tree)?.then(|| self.response()).into_iter().collect())
    }
}
