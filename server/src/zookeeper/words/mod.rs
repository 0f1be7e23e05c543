//! The four-letter words, in the shapes that ZooKeeper's monitoring tools parse.

mod listings;
mod report;
mod summaries;

use std::sync::Arc;

use latchd_replica::Role;
use tokio::time::timeout;

use self::report::Report;
use super::service::ZooKeeperService;
use crate::Remote;
use crate::audit::Act;
use crate::share::{LARGE, Share};

const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";
const BUSY: &str = "latchd: too many reports are being written: ask again later\n";

impl ZooKeeperService {
    pub(crate) async fn answer(self: &Arc<Self>, word: &str, remote: &Remote, share: &Share) -> String {
        let context = &self.context;
        let settings = &context.settings.zookeeper;
        if !settings.allowed_words.iter().any(|allowed| allowed == word || allowed == "*") {
            return format!("{word} is not executed because it is not in the whitelist.\n");
        }
        let status = context.replica.status();
        let serves = status.own.role != Role::Looking;
        match word {
            "isro" if !serves && !settings.read_only_mode => return "null".into(),
            "ruok" | "envi" | "isro" => {}
            // Tools wait for `Mode:` as the sign of a quorum, so read-only mode does not show one.
            _ if !serves => return NOT_SERVING.into(),
            _ => {}
        }
        let asker =
            Some(context.access.before_login(remote)).filter(|caller| context.access.admit(caller).is_ok());
        if matches!(word, "crst" | "srst") {
            Act::new("word", &context.access.before_login(remote), format_args!("{word}")).succeed();
        }
        let mut others = Vec::new();
        if word == "mntr" && status.own.role == Role::Leader {
            let reports = context.replica.survey().await;
            others.extend(reports.into_values().map(|report| report.role));
        }
        let weight = match word {
            "ruok" => return "imok".into(),
            "isro" => return if serves { "rw" } else { "ro" }.into(),
            "envi" => return summaries::envi(),
            "dump" | "wchc" | "wchp" => usize::MAX,
            _ => LARGE,
        };
        let service = self.clone();
        let word = word.to_owned();
        let report = move || {
            let connections = service.registry.lock().open.values().cloned().collect();
            Report { service: &service, status, others, connections, asker }.answer(&word)
        };
        // A tool closes its side after the word, so only time tells that it has gone.
        let answered = timeout(context.settings.limits.handshake, share.in_background(weight, report));
        answered.await.unwrap_or_else(|_| BUSY.into())
    }
}

impl Report<'_> {
    fn answer(&self, word: &str) -> String {
        match word {
            "srvr" => self.srvr(""),
            "conf" => self.conf(),
            "cons" => self.cons(),
            "crst" => self.crst(),
            "dirs" => self.dirs(),
            "dump" => self.dump(),
            "mntr" => self.mntr(),
            "srst" => self.srst(),
            "stat" => self.stat(),
            "wchc" => self.wchc(),
            "wchp" => self.wchp(),
            "wchs" => self.wchs(),
            _ => format!("latchd: {word} is not a four-letter word that this server knows\n"),
        }
    }
}
