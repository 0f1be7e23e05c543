//! `latchd service xds-bootstrap`

use std::net::IpAddr;
use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use latchd_client::ConnectOptions;
use serde_json::{Value, json};

use crate::io::exit::note;
use crate::io::output::Output;
use crate::options::connection::Connection;

/// Envoy's name for the members.
const CLUSTER: &str = "latchd-xds";
const FALLBACK: &str = "a gRPC client tries the later servers only for a service that it has yet to resolve; \
    to have it move when a member fails, give one address that leads to every ready member";

/// Print the file with which a stock gRPC client dials xds:///NAME, or Envoy follows the services
#[derive(Args)]
pub struct XdsBootstrap {
    /// Prefer the instances in this zone
    #[arg(long)]
    zone: Option<String>,
    /// The client's name in the members' logs [default: this machine's]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    node_id: Option<String>,
    /// Print Envoy's configuration instead of gRPC's
    #[arg(long)]
    envoy: bool,
}

/// The files' paths are absolute, since the client may run in another folder.
struct Tls {
    authorities: String,
    /// A certificate and its key.
    identity: Option<(String, String)>,
    server_name: Option<String>,
}

impl XdsBootstrap {
    pub fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let options = connection.options_for(&connection.server)?;
        let servers = options.builder()?.servers()?;
        let node = self.node(&connection.logins()?)?;
        let tls = Tls::of(options)?;
        let bootstrap =
            if self.envoy { for_envoy(node, &servers, tls)? } else { for_grpc(node, &servers, tls)? };
        output.lines(serde_json::to_string_pretty(&bootstrap)?.lines(), bootstrap)
    }

    fn node(&self, logins: &[(String, String)]) -> Result<Value> {
        let machine = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let mut node = json!({ "id": self.node_id.clone().unwrap_or_else(machine), "cluster": "latchd" });
        if let Some(zone) = &self.zone {
            node["locality"] = json!({ "zone": zone });
        }
        match logins {
            [] => {}
            [(user, password)] => {
                note("this has a password: keep it from other users");
                node["metadata"] = json!({ "latchd.auth": format!("{user}:{password}") });
            }
            _ => bail!("a bootstrap file has room for one --auth"),
        }
        Ok(node)
    }
}

impl Tls {
    fn of(ConnectOptions { cacert, cert, key, server_name, .. }: ConnectOptions) -> Result<Option<Self>> {
        let Some(authorities) = cacert else { return Ok(None) };
        let text = |path: &PathBuf| -> Result<String> {
            let whole = absolute(path)?.into_os_string().into_string().ok();
            whole.with_context(|| format!("JSON cannot hold the path of {}", path.display()))
        };
        let identity = match &cert {
            Some(cert) => Some((text(cert)?, text(key.as_ref().unwrap_or(cert))?)),
            None => None,
        };
        Ok(Some(Self { authorities: text(&authorities)?, identity, server_name }))
    }
}

fn for_grpc(node: Value, servers: &[String], tls: Option<Tls>) -> Result<Value> {
    let creds = match tls {
        None => json!({ "type": "insecure" }),
        Some(Tls { authorities, identity, server_name }) => {
            let why =
                "gRPC's bootstrap has no --server-name: give --server a name that the certificates have";
            ensure!(server_name.is_none(), why);
            let mut config = json!({ "ca_certificate_file": authorities });
            if let Some((certificate, key)) = identity {
                config["certificate_file"] = certificate.into();
                config["private_key_file"] = key.into();
            }
            json!({ "type": "tls", "config": config })
        }
    };
    if servers.len() > 1 {
        note(FALLBACK);
    }
    let server = |uri| json!({ "server_uri": uri, "channel_creds": [creds], "server_features": ["xds_v3"] });
    Ok(json!({ "xds_servers": servers.iter().map(server).collect::<Vec<_>>(), "node": node }))
}

/// Each new stream goes to the next member.
fn for_envoy(node: Value, servers: &[String], tls: Option<Tls>) -> Result<Value> {
    let mut hosts = Vec::new();
    let mut endpoints = Vec::new();
    for server in servers {
        let (host, port) = server.rsplit_once(':').context("a server has no port")?;
        let host = host.trim_matches(['[', ']']);
        let address = json!({ "socket_address": { "address": host, "port_value": port.parse::<u16>()? } });
        endpoints.push(json!({ "endpoint": { "address": address } }));
        hosts.push(host);
    }
    let options = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    // So that a frozen member is left.
    let http2 = json!({ "connection_keepalive": { "interval": "10s", "timeout": "10s" } });
    let mut cluster = json!({
        "name": CLUSTER,
        "type": if hosts.iter().all(|host| is_ip(host)) { "STATIC" } else { "STRICT_DNS" },
        "dns_lookup_family": "V4_PREFERRED",
        "load_assignment": { "cluster_name": CLUSTER, "endpoints": [{ "lb_endpoints": endpoints }] },
        "typed_extension_protocol_options": { options: {
            "@type": format!("type.googleapis.com/{options}"),
            "explicit_http_config": { "http2_protocol_options": http2 },
        } },
    });
    if let Some(tls) = tls {
        cluster["transport_socket"] = transport_socket(&tls, &hosts);
    }
    let ads = json!({
        "api_type": "GRPC",
        "set_node_on_first_message_only": true,
        "grpc_services": [{ "envoy_grpc": { "cluster_name": CLUSTER } }],
    });
    Ok(json!({
        "node": node,
        "dynamic_resources": { "ads_config": ads, "cds_config": { "ads": {} } },
        "static_resources": { "clusters": [cluster] },
    }))
}

fn transport_socket(Tls { authorities, identity, server_name }: &Tls, hosts: &[&str]) -> Value {
    let names = server_name.as_deref().map_or_else(|| hosts.to_vec(), |name| vec![name]);
    let matcher = |name: &&str| {
        let kind = if is_ip(name) { "IP_ADDRESS" } else { "DNS" };
        json!({ "san_type": kind, "matcher": { "exact": name } })
    };
    let certificate = |(chain, key): &(String, String)| {
        let [chain, key] = [chain, key].map(|path| json!({ "filename": path }));
        json!({ "certificate_chain": chain, "private_key": key })
    };
    json!({ "name": "envoy.transport_sockets.tls", "typed_config": {
        "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
        "common_tls_context": {
            "alpn_protocols": ["h2"],
            "tls_params": { "tls_maximum_protocol_version": "TLSv1_3" },
            "tls_certificates": identity.iter().map(certificate).collect::<Vec<_>>(),
            "validation_context": {
                "trusted_ca": { "filename": authorities },
                "match_typed_subject_alt_names": names.iter().map(matcher).collect::<Vec<_>>(),
            },
        },
    } })
}

fn is_ip(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok()
}
