//! The flags that say who subscribes to a config.

use clap::Args;
use latchd_client::{Client, Config};

use crate::options::flags::parse_pair;

#[derive(Args, Clone)]
pub struct Subscriber {
    /// This subscriber's name, which decides its lot in a gray release [default: the host's name]
    #[arg(long)]
    id: Option<String>,
    /// A label by which a gray release can choose it; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    label: Vec<(String, String)>,
}

impl Subscriber {
    pub fn of(&self, client: &Client, name: &str) -> Config {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let config = client.config(name).subscriber_id(self.id.clone().unwrap_or_else(host));
        self.label.iter().fold(config, |config, (key, value)| config.label(key, value))
    }
}
