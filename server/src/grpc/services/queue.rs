use latchd_core::{Committed, Data, HoldId, Path, TakenItems};
use latchd_proto::v1::*;
use latchd_recipes::queue::{self, Counts, Put, Queue, Take};

use super::lock::claim;
use crate::grpc::convert::{self, fenced};
use crate::grpc::route::Shape;
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.write(|call, PutRequest { path, data, priority, delay_ms, bound, acl, fence }| {
        let data = Data::new(Some(&data))?;
        let acl = convert::acl_or_open(&acl, call.caller())?;
        let put = Put { data, priority, delay_ms, bound: (bound > 0).then_some(bound), acl };
        Ok((fenced(fence, Queue::at(Path::parse(&path)?)?.put(put))?, |_: &Committed| PutResponse {}))
    });
    routes.hold("Queue/Hold", "queue", |call, TakeRequest { path, wait_ms, acl }| {
        let recipe = Take { queue: Queue::at(Path::parse(&path)?)?, consumer: claim(call, "", "", &acl)? };
        Ok(Acquire { recipe, wait_ms, reply: item })
    });
    routes.add::<AcknowledgeRequest>(Shape::Unary, |call| {
        call.release(call.decode::<AcknowledgeRequest>()?.hold, TakenItems::Delete)
    });
    routes.write(|_, PopRequest { path }| {
        let reply = |done: &Committed| PopResponse {
            item: queue::popped(&done.effects).map(|popped| item(popped, HoldId(0))),
        };
        Ok((Queue::at(Path::parse(&path)?)?.pop(), reply))
    });
    routes.read(|reading, CountItemsRequest { path }| {
        let Counts { ready, delayed, taken, consumers_waiting } =
            Queue::at(Path::parse(&path)?)?.counts(reading.tree)?;
        let [ready, delayed, taken, consumers_waiting] =
            [ready, delayed, taken, consumers_waiting].map(|count| count as u64);
        Ok(ItemCounts { ready, delayed, taken, consumers_waiting })
    });
}

fn item(queue::Item { data, put_ms, returns }: queue::Item, hold: HoldId) -> Item {
    Item { hold: hold.0, data: data.bytes().to_vec(), put_ms, returns }
}
