//! The task that takes a channel's events from its inbox, at its reader's pace.

use std::sync::Arc;

use latchd_replica::Delivery;

use super::channel::Channel;
use super::followers::Followers;
use crate::share::LARGE;

/// Starts the task with the channel's first subscription.
pub(super) fn followers_of(channel: &Arc<Channel>) -> &Followers {
    let mut is_new = false;
    let followers = channel.followers.get_or_init(|| {
        is_new = true;
        Followers::new(channel.link.subscriber())
    });
    if is_new {
        let channel = channel.clone();
        channel.share.clone().spawn_behind_requests(async move {
            tokio::select! {
                biased;
                () = send_events(&channel, followers_of(&channel)) => {}
                () = channel.ended() => {}
            }
        });
    }
    followers
}

async fn send_events(channel: &Channel, followers: &Followers) {
    let inbox = &followers.subscriber.inbox;
    let mut slice = channel.share.time_slice();
    loop {
        channel.room_for_events().await;
        let Some(delivery) = followers.subscriber.take() else {
            inbox.wake.notified().await;
            slice.resume();
            continue;
        };
        channel.replied_before(delivery.zxid).await;
        let follower = followers.by_key.lock().get(&delivery.key).cloned();
        let weight = weight(&delivery).max(follower.as_ref().map_or(0, |follower| follower.prepare()));
        match follower {
            None => inbox.set_aside(),
            Some(_) if delivery.is_lost() => return channel.drop_slow_reader(),
            Some(follower) if weight >= LARGE => {
                channel.share.in_background(weight, move || follower.deliver(delivery)).await
            }
            Some(follower) => follower.deliver(delivery),
        }
        channel.put(|outbox| outbox.release(|zxid| inbox.is_read_up_to(zxid)));
        slice.share().await;
    }
}

/// One value of the largest size is still sent at once.
pub(super) fn weight(delivery: &Delivery) -> usize {
    let events = delivery.events(0);
    events.len() + events.take(LARGE).map(|event| event.data.bytes().len() >> 13).sum::<usize>()
}
