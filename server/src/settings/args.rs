//! The flags of `latchd serve`. Each is another spelling of a zoo.cfg key.

use std::path::PathBuf;

use super::endpoint::Endpoint;
use super::error::SettingsError;
use super::keys::Keys;

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Flags and `LATCHD_*` variables, which override the file. Not `Debug`: some are secrets.
#[derive(Clone, Default, clap::Args)]
pub struct ServeArgs {
    /// Read settings from this zoo.cfg
    #[arg(long, env = "LATCHD_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The client port, for gRPC, ZooKeeper's protocol and HTTP [default: 127.0.0.1:2181]
    #[arg(long, env = "LATCHD_LISTEN", value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Where the tree is kept [default: ./latchd-data]
    #[arg(long, env = "LATCHD_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<String>,
    /// Where the write-ahead log is kept [default: the data directory]
    #[arg(long, env = "LATCHD_DATA_LOG_DIR", value_name = "DIR")]
    pub data_log_dir: Option<String>,
    /// A port of its own for /metrics, /readyz and /healthz
    #[arg(long, env = "LATCHD_METRICS_LISTEN", value_name = "HOST:PORT")]
    pub metrics_listen: Option<String>,
    /// More names by which browsers and Prometheus may call this member, or *
    #[arg(long, env = "LATCHD_HTTP_HOSTS", value_name = "NAME,...")]
    pub http_hosts: Option<String>,
    /// Answer DNS queries for registered services here, over UDP and TCP
    #[arg(long, env = "LATCHD_DNS_LISTEN", value_name = "HOST:PORT")]
    pub dns_listen: Option<String>,
    /// The domain that services are named under [default: latchd]
    #[arg(long, env = "LATCHD_DNS_DOMAIN", value_name = "NAME")]
    pub dns_domain: Option<String>,
    /// The addresses or host names in that domain's NS records [default: the members]
    #[arg(long, env = "LATCHD_DNS_NAME_SERVERS", value_name = "HOST,...")]
    pub dns_name_servers: Option<String>,
    /// Threads that serve clients; as many again build large replies [default: half the cores]
    #[arg(long, env = "LATCHD_THREADS", value_name = "N")]
    pub threads: Option<std::num::NonZero<usize>>,
    /// How log lines are written; LATCHD_LOG chooses which
    #[arg(long, env = "LATCHD_LOG_FORMAT", value_enum, default_value_t)]
    pub log_format: LogFormat,
    /// Any zoo.cfg key. May be repeated; in the variable, one a line
    #[arg(
        long,
        env = "LATCHD_SET",
        hide_env_values = true,
        value_name = "KEY=VALUE",
        value_delimiter = '\n'
    )]
    pub set: Vec<String>,

    /// This member's id [default: the file `myid` in the data directory]
    #[arg(long, env = "LATCHD_ID", help_heading = "Cluster")]
    pub id: Option<String>,
    /// The founding members and their peer ports, this one included
    #[arg(long, env = "LATCHD_MEMBERS", alias = "member", value_delimiter = ',', help_heading = "Cluster")]
    #[arg(value_name = "ID=HOST:PORT[:observer],...")]
    pub members: Vec<String>,
    /// With an empty directory, only join a cluster that exists: never found a new one
    #[arg(long, env = "LATCHD_JOIN", help_heading = "Cluster")]
    pub join: bool,
    /// Where to listen for peers [default: this member's address in --members]
    #[arg(long, env = "LATCHD_PEER_LISTEN", value_name = "HOST:PORT", help_heading = "Cluster")]
    pub peer_listen: Option<String>,
    /// Where clients reach this member, when that is not where it listens
    #[arg(long, env = "LATCHD_ADVERTISE", value_name = "HOST:PORT", help_heading = "Cluster")]
    pub advertise: Option<String>,
    /// How long followers bear a silent leader [default: 400ms]
    #[arg(long, env = "LATCHD_ELECTION_TIMEOUT", value_name = "TIME", help_heading = "Cluster")]
    pub election_timeout: Option<String>,
    /// The secret by which members know each other. Prefer the variable or the file
    #[arg(long, env = "LATCHD_CLUSTER_SECRET", hide_env_values = true, help_heading = "Cluster")]
    pub cluster_secret: Option<String>,
    /// A file that holds the cluster secret
    #[arg(long, env = "LATCHD_CLUSTER_SECRET_FILE", value_name = "FILE", help_heading = "Cluster")]
    pub cluster_secret_file: Option<String>,

    /// The password of `super`, who makes admin calls and passes every ACL. Prefer the variable or the file
    #[arg(long, env = "LATCHD_ADMIN_PASSWORD", hide_env_values = true, help_heading = "Access")]
    pub admin_password: Option<String>,
    /// A file that holds the admin password
    #[arg(long, env = "LATCHD_ADMIN_PASSWORD_FILE", value_name = "FILE", help_heading = "Access")]
    pub admin_password_file: Option<String>,
    /// A file of user:password lines, for --require-auth
    #[arg(long, env = "LATCHD_USERS_FILE", value_name = "FILE", help_heading = "Access")]
    pub users_file: Option<String>,
    /// Serve only the admin, the users of --users-file and clients with a certificate
    #[arg(long, env = "LATCHD_REQUIRE_AUTH", help_heading = "Access")]
    pub require_auth: bool,

    /// The certificate chain shown to clients (PEM, PKCS12 or JKS). Makes --listen TLS only
    #[arg(long, env = "LATCHD_SERVER_CERT", value_name = "FILE", help_heading = "TLS")]
    pub server_cert: Option<String>,
    /// Its private key, when that is a PEM file of its own
    #[arg(long, env = "LATCHD_SERVER_KEY", value_name = "FILE", help_heading = "TLS")]
    pub server_key: Option<String>,
    /// Require client certificates signed by these authorities
    #[arg(long, env = "LATCHD_CLIENT_CA", value_name = "FILE", help_heading = "TLS")]
    pub client_ca: Option<String>,
    /// Serve plain connections on --listen beside TLS
    #[arg(long, env = "LATCHD_ALLOW_PLAINTEXT", help_heading = "TLS")]
    pub allow_plaintext: bool,
    /// A second client port, TLS only. --listen then takes plain connections too
    #[arg(long, env = "LATCHD_SECURE_LISTEN", value_name = "HOST:PORT", help_heading = "TLS")]
    pub secure_listen: Option<String>,
    /// The certificate chain shown to peers. Turns on mutual TLS between members
    #[arg(long, env = "LATCHD_PEER_CERT", value_name = "FILE", help_heading = "TLS")]
    pub peer_cert: Option<String>,
    /// Its private key, when that is a PEM file of its own
    #[arg(long, env = "LATCHD_PEER_KEY", value_name = "FILE", help_heading = "TLS")]
    pub peer_key: Option<String>,
    /// The authorities that sign members' certificates
    #[arg(long, env = "LATCHD_PEER_CA", value_name = "FILE", help_heading = "TLS")]
    pub peer_ca: Option<String>,
}

impl ServeArgs {
    pub(super) fn override_keys(&self, keys: &mut Keys) -> Result<(), SettingsError> {
        if !self.members.is_empty() {
            keys.take_prefixed("server.");
        }
        for (flag, pairs, prefix) in [("--set", &self.set, ""), ("--members", &self.members, "server.")] {
            for pair in pairs.iter().filter(|pair| !pair.trim().is_empty()) {
                let (key, value) = pair.split_once('=').ok_or(SettingsError::NotAPair { flag })?;
                keys.set(&format!("{prefix}{}", key.trim()), value, flag);
            }
        }
        self.override_ports(keys)?;
        self.override_secrets(keys);
        let texts = [
            ("--data-dir", "dataDir", &self.data_dir),
            ("--data-log-dir", "dataLogDir", &self.data_log_dir),
            ("--users-file", "latchd.usersPath", &self.users_file),
            ("--http-hosts", "latchd.httpHosts", &self.http_hosts),
            ("--dns-listen", "latchd.dnsListen", &self.dns_listen),
            ("--dns-domain", "latchd.dnsDomain", &self.dns_domain),
            ("--dns-name-servers", "latchd.dnsNameServers", &self.dns_name_servers),
            ("--id", "latchd.id", &self.id),
            ("--peer-listen", "latchd.peerListen", &self.peer_listen),
            ("--advertise", "latchd.advertise", &self.advertise),
            ("--election-timeout", "latchd.electionTimeout", &self.election_timeout),
            ("--server-cert", "ssl.keyStore.location", &self.server_cert),
            ("--server-key", "ssl.keyStore.keyLocation", &self.server_key),
            ("--client-ca", "ssl.trustStore.location", &self.client_ca),
            ("--peer-cert", "ssl.quorum.keyStore.location", &self.peer_cert),
            ("--peer-key", "ssl.quorum.keyStore.keyLocation", &self.peer_key),
            ("--peer-ca", "ssl.quorum.trustStore.location", &self.peer_ca),
        ];
        for (flag, key, value) in texts {
            if let Some(value) = value {
                keys.set(key, value, flag);
            }
        }
        let peer_tls = [&self.peer_cert, &self.peer_key, &self.peer_ca].iter().any(|file| file.is_some());
        let tls_only = self.server_cert.is_some() && self.secure_listen.is_none();
        let switches = [
            ("--join", "latchd.join", "true", self.join),
            ("--require-auth", "latchd.requireAuth", "true", self.require_auth),
            ("--peer-cert", "sslQuorum", "true", peer_tls),
            ("--server-cert", "latchd.requireTls", "true", tls_only),
            ("--allow-plaintext", "latchd.requireTls", "false", self.allow_plaintext),
        ];
        for (flag, key, value, given) in switches {
            if given {
                keys.set(key, value, flag);
            }
        }
        Ok(())
    }

    fn override_ports(&self, keys: &mut Keys) -> Result<(), SettingsError> {
        let ports = [
            ("--listen", "clientPortAddress", "clientPort", &self.listen),
            ("--secure-listen", "secureClientPortAddress", "secureClientPort", &self.secure_listen),
            (
                "--metrics-listen",
                "metricsProvider.httpHost",
                "metricsProvider.httpPort",
                &self.metrics_listen,
            ),
        ];
        for (flag, host_key, port_key, text) in ports {
            let Some(text) = text else { continue };
            let endpoint: Endpoint = text.parse().map_err(|expected| SettingsError::Invalid {
                setting: flag.to_owned(),
                value: text.clone(),
                expected,
            })?;
            keys.set(host_key, &endpoint.host, flag);
            keys.set(port_key, &endpoint.port.to_string(), flag);
        }
        Ok(())
    }

    /// A secret given in one form replaces whichever form the file uses.
    fn override_secrets(&self, keys: &mut Keys) {
        let secrets = [
            ("--cluster-secret", "latchd.clusterSecret", &self.cluster_secret, &self.cluster_secret_file),
            ("--admin-password", "latchd.adminPassword", &self.admin_password, &self.admin_password_file),
        ];
        for (flag, key, value, file) in secrets {
            if value.is_some() || file.is_some() {
                keys.take_prefixed(key);
            }
            if let Some(value) = value {
                keys.set(key, value, flag);
            }
            if let Some(file) = file {
                keys.set(&format!("{key}Path"), file, &format!("{flag}-file"));
            }
        }
    }
}
