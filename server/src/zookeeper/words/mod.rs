//! The four-letter words, in the shapes that ZooKeeper's monitoring tools parse.

mod listings;
mod report;
mod summaries;

use latchd_replica::Role;

use self::report::Report;
use super::service::ZooKeeperService;
use crate::Remote;
use crate::audit::Act;

const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

impl ZooKeeperService {
    pub async fn answer(&self, word: &str, remote: &Remote) -> String {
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
        let connections = self.registry.lock().open.values().cloned().collect();
        let report = Report { service: self, status, others, connections, asker };
        match word {
            "ruok" => "imok".into(),
            "isro" => if serves { "rw" } else { "ro" }.into(),
            "envi" => summaries::envi(),
            "srvr" => report.srvr(""),
            "conf" => report.conf(),
            "cons" => report.cons(),
            "crst" => report.crst(),
            "dirs" => report.dirs(),
            "dump" => report.dump(),
            "mntr" => report.mntr(),
            "srst" => report.srst(),
            "stat" => report.stat(),
            "wchc" => report.wchc(),
            "wchp" => report.wchp(),
            "wchs" => report.wchs(),
            _ => format!("latchd: {word} is not a four-letter word that this server knows\n"),
        }
    }
}
