//! What `--check` can ask, and one run of each.

use std::path::Path;
use std::process::Stdio;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::Uri;
use hyper_rustls::{ConfigBuilderExt, DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

const FORMS: &str =
    "write http[s]://HOST:PORT/PATH, tcp://HOST:PORT, grpc[s]://HOST:PORT[/SERVICE] or cmd:COMMAND";
/// Of a failed command's output, for the reason.
const OUTPUT_BYTES: u64 = 200;

pub type Connector = HttpsConnector<HttpConnector>;

#[derive(Clone)]
pub enum Probe {
    Http(Uri),
    Tcp(String),
    Grpc { origin: Uri, service: String },
    Command(String),
}

impl FromStr for Probe {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(script) = text.strip_prefix("cmd:").filter(|script| !script.trim().is_empty()) {
            return Ok(Self::Command(script.into()));
        }
        let uri: Uri = text.parse().map_err(|_| anyhow!(FORMS))?;
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).context(FORMS)?;
        ensure!(!authority.as_str().contains('@'), "a check's URL cannot have a login: use cmd:COMMAND");
        let has_port = uri.port().is_some();
        let grpc = |scheme| {
            let service = uri.path().trim_start_matches('/').into();
            Ok(Self::Grpc { origin: format!("{scheme}://{authority}").parse()?, service })
        };
        match uri.scheme_str() {
            Some("http" | "https") if has_port || authority.as_str() == authority.host() => {
                Ok(Self::Http(uri.clone()))
            }
            Some("tcp") if has_port && uri.path() == "/" => Ok(Self::Tcp(authority.to_string())),
            Some("grpc") if has_port => grpc("http"),
            Some("grpcs") if has_port => grpc("https"),
            _ => bail!(FORMS),
        }
    }
}

impl Probe {
    pub fn uses_tls(&self) -> bool {
        matches!(self, Self::Http(uri) | Self::Grpc { origin: uri, .. } if uri.scheme_str() == Some("https"))
    }

    /// Without a file of authorities, it trusts the system's.
    pub fn connector(&self, authorities: Option<&Path>, server_name: Option<String>) -> Result<Connector> {
        #[allow(deprecated, reason = "the provider with post-quantum key exchange needs more build tools")]
        let builder = ClientConfig::builder();
        let mut roots = RootCertStore::empty();
        let builder = match authorities {
            Some(file) => {
                let certificates = CertificateDer::pem_file_iter(file)
                    .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                    .with_context(|| format!("cannot read {}", file.display()))?;
                roots.add_parsable_certificates(certificates);
                ensure!(!roots.is_empty(), "{} has no certificate", file.display());
                builder.with_root_certificates(roots)
            }
            None if self.uses_tls() => {
                builder.with_native_roots().context("the system has no authorities: give --check-cacert")?
            }
            None => builder.with_root_certificates(roots),
        };
        let mut tls = builder.with_no_client_auth();
        tls.alpn_protocols.extend(matches!(self, Self::Grpc { .. }).then(|| b"h2".to_vec()));
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        Ok(match server_name {
            Some(name) => {
                let name = ServerName::try_from(name).context("--check-server-name is no host name")?;
                HttpsConnector::new(tcp, tls, false, Arc::new(FixedServerNameResolver::new(name)))
            }
            None => HttpsConnector::new(tcp, tls, false, Arc::new(DefaultServerNameResolver::default())),
        })
    }

    /// Each run connects anew, as a new caller of the instance would.
    pub async fn run(self, connector: Connector) -> Result<()> {
        let mut client = Client::builder(TokioExecutor::new());
        match self {
            Self::Http(uri) => {
                let status = client.build::<_, String>(connector).get(uri).await?.status();
                ensure!(status.is_success(), "HTTP status {status}");
            }
            Self::Tcp(address) => drop(TcpStream::connect(address).await?),
            Self::Grpc { origin, service } => {
                let channel = client.http2_only(true).build::<_, tonic::body::Body>(connector);
                let reply =
                    HealthClient::with_origin(channel, origin).check(HealthCheckRequest { service }).await;
                let reply = reply.map_err(|status| match std::error::Error::source(&status) {
                    Some(cause) => anyhow!("{}", anyhow::Chain::new(cause).last().unwrap_or(cause)),
                    None => anyhow!("{:?}: {}", status.code(), status.message()),
                })?;
                let status = reply.get_ref().status();
                ensure!(status == ServingStatus::Serving, "gRPC health is {}", status.as_str_name());
            }
            Self::Command(script) => run_script(&script).await?,
        }
        Ok(())
    }
}

async fn run_script(script: &str) -> Result<()> {
    let mut shell = Command::new("sh")
        .args(["-c", &format!("exec 2>&1\n{script}")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .context("cannot start sh")?;
    let group = shell.id().and_then(|id| Pid::from_raw(id as i32)).map(ProcessGroup);
    let mut pipe = shell.stdout.take().context("sh has no output")?;
    let mut output = Vec::new();
    let read = async {
        (&mut pipe).take(OUTPUT_BYTES).read_to_end(&mut output).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await
    };
    let wait = async {
        let status = shell.wait().await;
        // What it left behind would keep the pipe open.
        drop(group);
        status
    };
    let (status, _) = tokio::try_join!(wait, read)?;
    ensure!(status.success(), "{}", format!("{status} {}", String::from_utf8_lossy(&output)).trim_end());
    Ok(())
}

/// Dropping it kills all that a check has started.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let group = self.0;
        if kill_process_group(group, Signal::KILL).is_ok() {
            // Beside a command this process adopts orphans, and so must collect them.
            drop(
                std::thread::Builder::new()
                    .spawn(move || while waitpgid(group, WaitOptions::empty()).is_ok() {}),
            );
        }
    }
}
