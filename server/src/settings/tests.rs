use latchd_replica::config::Suffrage;
use proptest::prelude::*;

use super::*;

const CLUSTER: &str = "tickTime=1000\ninitLimit=10\ndataDir=/données/数据\nclientPort=2281\nlatchd.id=2\n\
    server.1=localhost:2888:3888\nserver.2=[::1]:2889:3889:participant\nserver.3=127.0.0.1:2890:3890:observer;2183\n";

fn load_with(file: impl AsRef<[u8]>, args: ServeArgs) -> Result<Settings, SettingsError> {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("zoo.cfg");
    std::fs::write(&config, file).unwrap();
    Settings::load(&ServeArgs { config: Some(config), ..args })
}

fn load(file: impl AsRef<[u8]>) -> Result<Settings, SettingsError> {
    load_with(file, ServeArgs::default())
}

fn refusal(file: &str) -> String {
    load(file).err().unwrap_or_else(|| panic!("{file:?} was accepted")).to_string()
}

#[test]
fn defaults_are_loopback_and_a_local_directory() {
    let settings = Settings::load(&ServeArgs::default()).unwrap();
    assert_eq!(settings.ports.client.to_string(), "127.0.0.1:2181");
    assert_eq!(settings.replica.data_dir, Path::new("./latchd-data"));
    assert!(settings.replica.members.is_empty());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{CLUSTER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        CLUSTER.into(),
        CLUSTER.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{CLUSTER}").into_bytes(),
        CLUSTER.replace('\n', " # 端口 café \\\n").into_bytes(),
        CLUSTER.replace('\n', "\u{3000}#コメント\n").into_bytes(),
        CLUSTER.replace('=', " \t= ").into_bytes(),
        [b"# caf\xe9\n", CLUSTER.as_bytes()].concat(),
        utf16,
    ];
    for form in forms {
        let settings = load(&form).unwrap();
        assert_eq!(settings.warnings, [""; 0]);
        assert_eq!(settings.replica.data_dir, Path::new("/données/数据"));
        assert_eq!(settings.ports.client, Endpoint::new("", 2281));
        assert_eq!((settings.sessions.min.as_secs(), settings.sessions.max.as_secs()), (2, 20));
        assert_eq!(settings.replica.members[&2].peer_address, "[::1]:2889");
        assert_eq!(settings.replica.members[&3].suffrage, Suffrage::Observer);
    }
}

#[test]
fn the_id_and_client_port_come_from_myid_and_the_dynamic_file() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().display();
    let file = format!("dataDir={home}\ndynamicConfigFile={home}/dynamic");
    std::fs::write(folder.path().join("dynamic"), "server.7=localhost:1:2;127.0.0.2:99\nversion=100")
        .unwrap();
    assert!(refusal(&file).contains("myid"));
    std::fs::write(folder.path().join("myid"), "\u{feff}7\r\n").unwrap();
    let settings = load(&file).unwrap();
    assert_eq!((settings.replica.id, settings.ports.client.to_string()), (7, "127.0.0.2:99".to_owned()));
}

#[test]
fn users_are_read_with_any_line_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for end in ["\n", "\r\n", "\r"] {
        std::fs::write(&file, format!("ada:one{end}# a comment{end}bob:two{end}")).unwrap();
        let settings = load(format!("latchd.usersPath={}", file.path().display())).unwrap();
        assert_eq!(settings.access.users, ["ada:one", "bob:two"]);
    }
}

#[test]
fn flags_override_the_file() {
    let args = ServeArgs {
        listen: Some("[::1]:9".into()),
        members: vec!["2=127.0.0.1:7".into()],
        set: vec!["maxSessionTimeout=1m".into()],
        ..ServeArgs::default()
    };
    let settings = load_with(CLUSTER, args).unwrap();
    assert_eq!(settings.ports.client.to_string(), "[::1]:9");
    assert_eq!(settings.replica.members.len(), 1);
    assert_eq!(settings.sessions.max, Duration::from_secs(60));
}

#[test]
fn peers_off_loopback_need_a_secret_or_mutual_tls() {
    for exposed in ["server.4=zk4.example:2888:3888", "quorumListenOnAllIPs=true"] {
        let file = format!("{CLUSTER}{exposed}\n");
        assert!(refusal(&file).contains("LATCHD_CLUSTER_SECRET"));
        assert!(refusal(&format!("{file}latchd.clusterSecret=")).contains("empty"));
        let settings = load(format!("{file}latchd.clusterSecret=a#b \\#c")).unwrap();
        assert_eq!(settings.replica.cluster_secret.as_deref(), Some("a#b #c"));
    }
}

#[test]
fn a_security_key_is_honoured_or_stops_the_start() {
    let refused = [
        "sessionRequireClientSASLAuth=true",
        "zookeeper.skipACL=yes",
        "requireClientAuthScheme=sasl",
        "quorum.auth.serverRequireSasl=true",
        "enforce.auth.enabled=true\nenforce.auth.schemes=sasl",
        "authProvider.1=com.example.Ldap",
        "ssl.crl=true",
        "latchd.requireAuth=true",
        "latchd.users=hunter2",
        "sslQuorum=true",
        "secureClientPort=2281",
        "ssl.keystore.location=/misspelt",
        "DigestAuthenticationProvider.superDigest=super:hunter2",
        "latchd.adminPasword=hunter2",
    ];
    for file in refused {
        assert!(!refusal(file).contains("hunter2"));
    }
}

#[test]
fn unknown_keys_and_the_sasl_provider_only_warn() {
    let sasl = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider";
    let warnings = load(format!("colour=red\ncolour=blue\n{sasl}")).unwrap().warnings;
    assert!(matches!(&warnings[..], [sasl, colour] if sasl.contains("no SASL") && colour.contains("line 2")));
}

#[test]
fn a_bad_value_is_named_with_its_line() {
    let message = refusal("\nclientPort=70000");
    assert!(
        message.contains("clientPort") && message.contains("line 2") && message.contains("70000"),
        "{message}"
    );
    assert!(refusal(&format!("{CLUSTER}server.4=localhost:2888:1")).contains("server.1"));
    assert!(refusal(&format!("{CLUSTER}latchd.id=9")).contains("server.9"));
}

proptest! {
    #[test]
    fn no_value_panics(key in "(server\\.1|tickTime|clientPort|latchd\\.advertise|ssl\\.ciphersuites)", value in ".*") {
        let _ = load(format!("latchd.id=1\n{key}={value}"));
    }
}
