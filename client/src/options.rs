//! The connection settings that the command line and the SDKs share, and their `LATCHD_*` variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::{Builder, Client, Error, ErrorKind, Result, Tls};

const DEFAULT_SERVERS: &str = "127.0.0.1:2181";

/// How to reach a cluster, as plain values. What is `None` has the [`Builder`]'s default.
///
/// ```no_run
/// # async fn connect() -> latchd_client::Result<()> {
/// let options = latchd_client::ConnectOptions::default().or_env()?;
/// let client = options.builder()?.connect().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct ConnectOptions {
    /// The members to try, as `host:port,host:port`: `127.0.0.1:2181` by default. `LATCHD_SERVER`.
    pub servers: Option<String>,
    /// See [`Builder::only_given_servers`]. `LATCHD_ONLY_GIVEN_SERVERS`, as `true` or `false`.
    pub only_given_servers: Option<bool>,
    /// Users and their passwords. `LATCHD_AUTH` has one, as `user:password`.
    pub logins: Option<Vec<(String, String)>>,
    /// See [`Builder::session_timeout`]. `LATCHD_SESSION_TIMEOUT`, such as `10s` or `1m 30s`.
    pub session_timeout: Option<Duration>,
    /// See [`Builder::connect_timeout`]. `LATCHD_CONNECT_TIMEOUT`.
    pub connect_timeout: Option<Duration>,
    /// Turns TLS on: a PEM file of the authorities to trust. `LATCHD_CACERT`.
    pub cacert: Option<PathBuf>,
    /// A PEM file of the client's certificate, for mutual TLS. `LATCHD_CERT`.
    pub cert: Option<PathBuf>,
    /// A PEM file of that certificate's key, unless `cert` has it too. `LATCHD_KEY`.
    pub key: Option<PathBuf>,
    /// The name in the members' certificates, if it is not their host. `LATCHD_SERVER_NAME`.
    pub server_name: Option<String>,
}

impl ConnectOptions {
    /// Fills each option that is `None` from its variable. Fails if a variable that it reads is
    /// malformed or empty.
    pub fn or_env(self) -> Result<Self> {
        self.or_variables(|name| env::var_os(name))
    }

    /// The same, with variables from elsewhere than the process's environment.
    pub fn or_variables(self, lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        const TIME: &str = "a time such as 10s or 500ms";
        let time = |text: &str| humantime::parse_duration(text).ok();
        let login = |text: &str| Some(vec![Self::parse_login(text)?]);
        let variables = Variables(lookup);
        Ok(Self {
            servers: variables.fill(self.servers, "LATCHD_SERVER", "HOST:PORT,...", parse)?,
            only_given_servers: variables.fill(
                self.only_given_servers,
                "LATCHD_ONLY_GIVEN_SERVERS",
                "true or false",
                parse,
            )?,
            logins: variables.fill(self.logins, "LATCHD_AUTH", "USER:PASSWORD", login)?,
            session_timeout: variables.fill(self.session_timeout, "LATCHD_SESSION_TIMEOUT", TIME, time)?,
            connect_timeout: variables.fill(self.connect_timeout, "LATCHD_CONNECT_TIMEOUT", TIME, time)?,
            cacert: variables.fill(self.cacert, "LATCHD_CACERT", "a file", parse)?,
            cert: variables.fill(self.cert, "LATCHD_CERT", "a file", parse)?,
            key: variables.fill(self.key, "LATCHD_KEY", "a file", parse)?,
            server_name: variables.fill(self.server_name, "LATCHD_SERVER_NAME", "a name", parse)?,
        })
    }

    /// Splits `user:password` at its first colon, if it has one.
    pub fn parse_login(login: &str) -> Option<(String, String)> {
        login.split_once(':').map(|(user, password)| (user.into(), password.into()))
    }

    /// Reads the TLS files, and sets a client up. It looks at no variable: see [`or_env`](Self::or_env).
    pub fn builder(&self) -> Result<Builder> {
        let mut builder = Client::builder(self.servers.as_deref().unwrap_or(DEFAULT_SERVERS));
        if self.only_given_servers == Some(true) {
            builder = builder.only_given_servers();
        }
        for (user, password) in self.logins.iter().flatten() {
            builder = builder.digest(user, password);
        }
        if let Some(timeout) = self.session_timeout {
            builder = builder.session_timeout(timeout);
        }
        if let Some(timeout) = self.connect_timeout {
            builder = builder.connect_timeout(timeout);
        }
        if let Some(tls) = self.tls()? {
            builder = builder.tls(tls);
        }
        Ok(builder)
    }

    fn tls(&self) -> Result<Option<Tls>> {
        let Some(authorities) = &self.cacert else {
            let is_plain = self.cert.is_none() && self.key.is_none() && self.server_name.is_none();
            let refusal = "a cert, a key or a server name needs a cacert, which turns TLS on";
            return if is_plain { Ok(None) } else { Err(bad_argument(refusal)) };
        };
        let mut tls = Tls::new(read_pem(authorities)?);
        match (&self.cert, &self.key) {
            (Some(cert), key) => tls = tls.identity(read_pem(cert)?, read_pem(key.as_ref().unwrap_or(cert))?),
            (None, Some(_)) => return Err(bad_argument("a key needs a cert")),
            (None, None) => {}
        }
        if let Some(name) = &self.server_name {
            tls = tls.server_name(name);
        }
        Ok(Some(tls))
    }
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<OsString>> Variables<F> {
    /// An empty variable is an error, since to ignore an empty `LATCHD_CACERT` would turn TLS off.
    /// The error leaves the value out, as it may be a password.
    fn fill<T>(
        &self,
        given: Option<T>,
        name: &str,
        syntax: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let (None, Some(value)) = (&given, self.0(name)) else { return Ok(given) };
        let parsed = value.to_str().filter(|text| !text.is_empty()).and_then(parse);
        parsed.map(Some).ok_or_else(|| bad_argument(format!("{name} must be {syntax}")))
    }
}

fn parse<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn read_pem(file: &Path) -> Result<Vec<u8>> {
    let name = file.display();
    let bytes = fs::read(file).map_err(|error| bad_argument(format!("cannot read {name}: {error}")))?;
    if !String::from_utf8_lossy(&bytes).contains("-----BEGIN ") {
        return Err(bad_argument(format!("{name} is not a PEM file")));
    }
    Ok(bytes)
}

fn bad_argument(message: impl Into<Box<str>>) -> Error {
    Error::rejected(ErrorKind::BadArgument, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(options: ConnectOptions, variables: &[(&str, &str)]) -> Result<ConnectOptions> {
        options.or_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn variables_fill_only_what_is_unset() {
        let given = ConnectOptions { connect_timeout: Some(Duration::from_secs(1)), ..Default::default() };
        let variables = [
            ("LATCHD_SERVER", "a:1,b"),
            ("LATCHD_ONLY_GIVEN_SERVERS", "true"),
            ("LATCHD_AUTH", "ada:pass:word"),
            ("LATCHD_SESSION_TIMEOUT", "1m 30s"),
            ("LATCHD_CONNECT_TIMEOUT", "not read"),
        ];
        let options = fill(given, &variables).unwrap();
        assert_eq!(options.logins, Some(vec![("ada".into(), "pass:word".into())]));
        let settings = options.builder().unwrap().settings().unwrap();
        assert_eq!(settings.seeds, ["a:1", "b:2181"]);
        assert!(!settings.learns_members);
        assert_eq!(settings.session_timeout, Some(Duration::from_secs(90)));
        assert_eq!(settings.connect_timeout, Duration::from_secs(1));
    }

    #[test]
    fn a_malformed_variable_is_named_and_not_shown() {
        for (name, value) in [
            ("LATCHD_AUTH", "secret"),
            ("LATCHD_SESSION_TIMEOUT", "secret"),
            ("LATCHD_ONLY_GIVEN_SERVERS", "secret"),
            ("LATCHD_CACERT", ""),
        ] {
            let message = fill(ConnectOptions::default(), &[(name, value)]).err().unwrap().to_string();
            assert!(message.contains(name) && !message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn an_identity_without_authorities_is_refused() {
        let options = ConnectOptions { cert: Some("client.pem".into()), ..Default::default() };
        assert!(options.builder().err().unwrap().to_string().contains("needs a cacert"));
    }
}
