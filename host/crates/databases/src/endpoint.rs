//! Where a database is, who signs in, and how the connection is secured. It is read from a JDBC URL or a plain one.
//!
//! No message here quotes a value, since a URL may hold a password.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::context::Secrets;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::dialect::Dialect;

/// These tune a JDBC driver, and change nothing here.
const IGNORED: &str = "allowpublickeyretrieval autoreconnect cacheprepstmts characterencoding connecttimeout \
    defaultrowfetchsize logintimeout preparethreshold rewritebatchedinserts rewritebatchedstatements sockettimeout \
    stringtype tcpkeepalive usecursorfetch useserverprepstmts useunicode";
const PARAMETERS: [&str; 8] =
    ["user", "password", "sslmode", "sslrootcert", "sslcert", "sslkey", "currentSchema", "options"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TlsMode {
    Disable,
    /// TLS if the server has it, with any certificate.
    Prefer,
    /// TLS with any certificate.
    Require,
    /// TLS with a trusted certificate for any name.
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub dialect: Dialect,
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    tls_mode: Option<TlsMode>,
    pub root_certificate: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub private_key: Option<PathBuf>,
    /// PostgreSQL's search path, and the command line of its server process.
    pub schema: Option<String>,
    pub options: Option<String>,
    pub application: String,
    /// The statements that start each session.
    pub init: Vec<String>,
}

impl Endpoint {
    /// Each password that it finds goes to `secrets`, even if the URL is then refused.
    pub fn parse(text: &str, secrets: &Secrets) -> Result<Self> {
        let bare = text.trim().strip_prefix("jdbc:").unwrap_or(text.trim());
        let url = Url::parse(bare).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
            secrets.hide(text);
            return Err(Error::invalid("the URL is not of the form `jdbc:postgresql://HOST:PORT/DATABASE`")
                .help("the databases are `postgresql`, `mysql` and `mariadb`, each with one host")
                .help(
                    "a password in a URL needs `%` escapes for such characters as `/` and `#`; `password` does not",
                ));
        };
        let password = url.password().map(decode);
        let in_query = url.query_pairs().filter(|(name, _)| is_password(name)).map(|(_, value)| value.into_owned());
        for secret in password.clone().into_iter().chain(url.password().map(str::to_owned)).chain(in_query) {
            secrets.hide(&secret);
        }
        let dialect = Dialect::named(url.scheme()).ok_or_else(|| {
            Error::invalid(format!("there is no driver for `{}`", url.scheme()))
                .help("the databases are `postgresql`, `mysql` and `mariadb`")
        })?;
        let present = |text: &str| Some(decode(text)).filter(|text| !text.is_empty());
        let mut endpoint = Self {
            dialect,
            host: host.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(if dialect == Dialect::Postgres { 5432 } else { 3306 }),
            database: present(url.path().trim_start_matches('/')),
            user: present(url.username()),
            password,
            tls_mode: None,
            root_certificate: None,
            certificate: None,
            private_key: None,
            schema: None,
            options: None,
            application: "cofferdam".into(),
            init: Vec::new(),
        };
        for (name, value) in url.query_pairs() {
            endpoint.set(&name, &value)?;
        }
        Ok(endpoint)
    }

    /// Reads Beam's `connection_properties`: `name=value;name=value`.
    pub fn set_properties(&mut self, text: &str, secrets: &Secrets) -> Result<()> {
        let pairs = text.split(';').filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('='));
        for (_, value) in pairs.clone().flatten().filter(|(name, _)| is_password(name)) {
            secrets.hide(value);
        }
        for pair in pairs {
            let (name, value) = pair.ok_or_else(|| Error::invalid("expected `name=value;name=value`"))?;
            self.set(name.trim(), value)?;
        }
        Ok(())
    }

    /// Takes a parameter in the spelling of libpq, of MySQL's client, or of either's JDBC driver.
    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['_', '-'], "");
        let is_postgres = self.dialect == Dialect::Postgres;
        match (plain(name).as_str(), plain(value).as_str()) {
            ("user", _) => self.user = Some(value.into()),
            ("password", _) => self.password = Some(value.into()),
            ("sslmode", "disable" | "disabled") => self.tls_mode = Some(TlsMode::Disable),
            ("sslmode", "allow" | "prefer" | "preferred") => self.tls_mode = Some(TlsMode::Prefer),
            ("sslmode", "require" | "required") => self.tls_mode = Some(TlsMode::Require),
            ("sslmode", "verifyca") => self.tls_mode = Some(TlsMode::VerifyCa),
            ("sslmode", "verifyfull" | "verifyidentity") => self.tls_mode = Some(TlsMode::VerifyFull),
            ("sslmode", _) => {
                return Err(Error::invalid(format!(
                    "`{name}` must be `verify-full`, `verify-ca`, `require`, `prefer` or `disable`"
                )));
            }
            ("ssl" | "usessl", "true" | "") => self.tls_mode = self.tls_mode.or(Some(TlsMode::VerifyFull)),
            ("ssl" | "usessl", "false") => self.tls_mode = self.tls_mode.or(Some(TlsMode::Disable)),
            ("ssl" | "usessl", _) => return Err(Error::invalid(format!("`{name}` must be `true` or `false`"))),
            ("sslrootcert", "system") => self.tls_mode = Some(TlsMode::VerifyFull),
            ("sslrootcert" | "sslca", _) => self.root_certificate = Some(value.into()),
            ("sslcert", _) => self.certificate = Some(value.into()),
            ("sslkey", _) => self.private_key = Some(value.into()),
            ("currentschema", _) if is_postgres => self.schema = Some(value.into()),
            ("options", _) if is_postgres => self.options = Some(value.into()),
            ("applicationname", _) => self.application = value.into(),
            ("servertimezone" | "connectiontimezone", "utc") => {}
            (known, _) if IGNORED.split_whitespace().any(|ignored| ignored == known) => {}
            _ => {
                let name = text::shorten(name, 100);
                let error = Error::invalid(format!("the driver for {} has no parameter `{name}`", self.dialect.name()));
                return Err(error.suggest(&name, PARAMETERS));
            }
        }
        Ok(())
    }

    pub fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.root_certificate, &mut self.certificate, &mut self.private_key].into_iter().flatten()
    }

    /// The client's certificate and its key.
    pub fn identity(&self) -> Result<Option<(&Path, &Path)>> {
        match (&self.certificate, &self.private_key) {
            (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
            (None, None) => Ok(None),
            _ => Err(Error::invalid("a client's certificate and its key go together")),
        }
    }

    /// Unless the URL says otherwise, a server on another machine must prove who it is.
    pub fn tls_mode(&self) -> TlsMode {
        let is_local = self.host == "localhost" || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        match (self.tls_mode, &self.root_certificate) {
            // As in libpq, a root certificate is never named in vain.
            (Some(TlsMode::Prefer | TlsMode::Require), Some(_)) => TlsMode::VerifyCa,
            (Some(mode), _) => mode,
            (None, None) if is_local => TlsMode::Prefer,
            (None, _) => TlsMode::VerifyFull,
        }
    }

    /// As messages name it.
    pub fn shown(&self) -> String {
        format!("{} at {}:{}", self.dialect.name(), self.host, self.port)
    }
}

fn is_password(name: &str) -> bool {
    name.to_ascii_lowercase().contains("password")
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tls_mode(url: &str) -> TlsMode {
        Endpoint::parse(url, &Secrets::default()).unwrap().tls_mode()
    }

    #[test]
    fn only_this_machine_is_trusted_by_default() {
        assert_eq!(tls_mode("jdbc:postgresql://db.example/shop"), TlsMode::VerifyFull);
        assert_eq!(tls_mode("mysql://192.0.2.1/shop"), TlsMode::VerifyFull);
        assert_eq!(tls_mode("mysql://localhost.example/shop"), TlsMode::VerifyFull);
        assert_eq!(tls_mode("postgres://[::1]/shop"), TlsMode::Prefer);
        assert_eq!(tls_mode("postgres://localhost/shop?sslrootcert=ca.pem"), TlsMode::VerifyFull);
        assert_eq!(tls_mode("jdbc:mysql://db.example/shop?useSSL=false"), TlsMode::Disable);
        assert_eq!(tls_mode("jdbc:mysql://db.example/shop?sslMode=REQUIRED&ssl-ca=ca.pem"), TlsMode::VerifyCa);
    }

    #[test]
    fn a_password_is_hidden_wherever_it_stands() {
        let secrets = Secrets::default();
        let endpoint = Endpoint::parse("postgres://me:p%40ss@db/shop", &secrets).unwrap();
        assert_eq!(endpoint.password.as_deref(), Some("p@ss"));
        assert!(Endpoint::parse("jdbc:mysql://db/shop?allowLoadLocalInfile=true&password=other", &secrets).is_err());
        assert!(Endpoint::parse("mysql://me:1/2@db/shop", &secrets).is_err());
        assert_eq!(secrets.mask("p@ss p%40ss other mysql://me:1/2@db/shop"), "*** *** *** ***");
    }
}
