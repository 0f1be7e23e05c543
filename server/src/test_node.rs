//! A throw-away node for tests.

use tempfile::TempDir;

use crate::{ServeArgs, Server, Settings};

/// A lone node on a free loopback port and a temporary directory. Both go when it is dropped.
///
/// ```
/// # #[tokio::main] async fn main() {
/// let node = latchd_server::TestNode::start().await;
/// assert!(node.address().starts_with("127.0.0.1:"));
/// # }
/// ```
pub struct TestNode {
    server: Server,
    _directory: TempDir,
}

impl TestNode {
    /// Returns once the node serves. Sessions may be as short as 100 ms.
    ///
    /// # Panics
    /// If the node cannot start.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// The same, with zoo.cfg keys, each as `KEY=VALUE`.
    pub async fn start_with(keys: &[&str]) -> Self {
        let directory = TempDir::with_prefix("latchd-").expect("a temporary directory");
        let args = ServeArgs {
            listen: Some("127.0.0.1:0".into()),
            data_dir: Some(directory.path().display().to_string()),
            set: ["minSessionTimeout=100"].iter().chain(keys).map(|pair| pair.to_string()).collect(),
            ..ServeArgs::default()
        };
        let settings = Settings::load(&args).unwrap_or_else(|error| panic!("{error}"));
        let server = Server::start(settings).await.unwrap_or_else(|error| panic!("{error}"));
        tokio::select! {
            () = server.ready() => Self { server, _directory: directory },
            error = server.failed() => panic!("{error}"),
        }
    }

    /// The user and password for admin calls, unless the keys set an admin credential.
    pub fn admin_login(&self) -> Option<(&str, &str)> {
        self.server.admin_token()?.login.split_once(':')
    }

    /// `host:port`, for a client of any protocol.
    pub fn address(&self) -> String {
        self.server.address().to_string()
    }
}
