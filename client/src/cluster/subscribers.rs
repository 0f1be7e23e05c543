//! A config's subscribers. Only its own member knows of each, so all are asked.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use latchd_proto::v1::cluster_client::ClusterClient;
use latchd_proto::v1::config_client::ConfigClient;
use latchd_proto::v1::{StatusRequest, Subscriber, SubscribersRequest};
use tonic::transport::Channel;

use super::admin::{Cluster, within};
use crate::engine::Servers;
use crate::{Error, Result};

impl Cluster {
    pub(crate) async fn subscribers(&self, name: &str) -> Result<BTreeMap<u64, Result<Vec<Subscriber>>>> {
        let members = self.status().await?.members;
        let mut servers = Servers::new(self.settings.clone());
        let named = members.iter().map(|member| member.client_address.clone()).collect();
        servers.learn(&self.settings.seeds[0], named);
        let addresses: Vec<_> = (0..servers.count()).map(|_| servers.next_address()).collect();
        let ask = async |address: &String| {
            let channel = servers.dial(address).await?;
            let status = ClusterClient::new(channel.clone()).status(self.request(StatusRequest {})).await?;
            Ok((status.into_inner().member_id, self.subscribers_at(channel, name).await))
        };
        let answers = addresses.iter().map(|address| within(self.settings.connect_timeout, ask(address)));
        let answers = join_all(answers).await;
        let silent = members.iter().map(|member| {
            (member.id, Err(Error::connection_lost(format!("{} did not answer", member.client_address))))
        });
        Ok(silent.chain(answers.into_iter().flatten()).collect())
    }

    async fn subscribers_at(&self, member: Channel, name: &str) -> Result<Vec<Subscriber>> {
        let mut stub = ConfigClient::new(member);
        let mut all = Vec::new();
        let mut after = 0;
        loop {
            let request = self.request(SubscribersRequest { name: name.to_owned(), after });
            let page = stub.subscribers(request).await?.into_inner();
            all.extend(page.subscribers);
            if page.next == 0 {
                return Ok(all);
            }
            after = page.next;
        }
    }
}
