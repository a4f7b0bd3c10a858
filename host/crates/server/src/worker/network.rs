//! Works out from a worker's connections what it needs of the network, so that the kernel can refuse it the rest.
//!
//! The kernel judges ports, and not hosts. An address that cannot be read adds no port, and its client refuses it too.

use std::collections::BTreeSet;
use std::net::IpAddr;

use axum::http::Uri;
use cofferdam_engine::tenancy::{Connection, System};

const DNS: u16 = 53;
const HTTP: u16 = 80;
const HTTPS: u16 = 443;
const KAFKA: u16 = 9092;
const MYSQL: u16 = 3306;
const POSTGRES: u16 = 5432;

/// What a worker may connect to. The default is nothing.
#[derive(Default)]
pub struct Network {
    pub tcp_ports: BTreeSet<u16>,
    /// A Kafka cluster names its brokers only once it is asked, and each may have any port.
    pub needs_any_tcp_port: bool,
    /// These are for finding hosts, so there are none if every address is a number.
    pub udp_ports: BTreeSet<u16>,
}

impl Network {
    pub fn needed_by(connections: &[Connection]) -> Self {
        let mut network = Self::default();
        for connection in connections {
            match connection.system {
                System::Kafka => network.add_kafka(connection),
                System::Postgres => network.add_database(connection, POSTGRES),
                System::MySql => network.add_database(connection, MYSQL),
                System::S3 => network.add_s3(connection),
                System::Iceberg => network.add_iceberg(connection),
                System::BigQuery => network.add_bigquery(connection),
                System::Components | System::Http => network.add_prefixes(connection),
            }
        }
        network
    }

    pub fn needs_tcp(&self) -> bool {
        self.needs_any_tcp_port || !self.tcp_ports.is_empty()
    }

    pub fn needs_udp(&self) -> bool {
        !self.udp_ports.is_empty()
    }

    fn add_kafka(&mut self, connection: &Connection) {
        self.needs_any_tcp_port = true;
        self.add_named_host(KAFKA);
        for server in words(connection, "bootstrap.servers") {
            self.udp_ports.extend(server.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok()));
        }
    }

    fn add_s3(&mut self, connection: &Connection) {
        let mut has_endpoint = false;
        let mut has_identity = false;
        for (key, value) in &connection.settings {
            let key = key.to_ascii_lowercase();
            let key = key.trim_start_matches("aws_");
            has_endpoint |= matches!(key, "endpoint" | "endpoint_url" | "endpoint_url_s3");
            has_identity |= key == "access_key_id" || key == "skip_signature" && value == "true";
            if key.contains("endpoint") || key.ends_with("_url") || key.ends_with("_uri") {
                self.add_url(value);
            }
        }
        // A role's credentials come from the machine's metadata service, or from Amazon's token service.
        if !has_identity {
            self.tcp_ports.insert(HTTP);
        }
        if !has_endpoint || !has_identity {
            self.add_named_host(HTTPS);
        }
    }

    fn add_iceberg(&mut self, connection: &Connection) {
        for url in ["uri", "oauth2-server-uri", "s3.endpoint"].into_iter().flat_map(|key| words(connection, key)) {
            self.add_url(url);
        }
        if !connection.settings.contains_key("s3.endpoint") {
            self.add_named_host(HTTPS);
        }
    }

    fn add_bigquery(&mut self, connection: &Connection) {
        for endpoint in words(connection, "endpoint").chain(words(connection, "grpc_endpoint")) {
            self.add_url(endpoint);
        }
        if let Some(key) = connection.settings.get("credentials") {
            self.add_named_host(HTTPS);
            let key: serde_json::Value = serde_json::from_str(key).unwrap_or_default();
            self.add_url(key["token_uri"].as_str().unwrap_or_default());
        }
    }

    fn add_database(&mut self, connection: &Connection, default_port: u16) {
        let url = connection.settings.get("url").map_or("", |url| url.trim());
        let Ok(url) = reqwest::Url::parse(url.strip_prefix("jdbc:").unwrap_or(url)) else { return };
        self.add_host(url.host_str().unwrap_or_default(), url.port().unwrap_or(default_port));
    }

    fn add_prefixes(&mut self, connection: &Connection) {
        for prefix in connection.allow.iter().map(String::as_str).chain(words(connection, "redirects")) {
            self.add_url(prefix);
        }
    }

    fn add_url(&mut self, url: &str) {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url));
        let Some(Ok(authority)) = rest.split('/').next().map(str::parse::<Uri>) else { return };
        let Some(host) = authority.host() else { return };
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let is_loopback = host == "localhost" || address.is_some_and(|address| address.is_loopback());
        let is_plain = scheme.eq_ignore_ascii_case("http") || scheme == "oci" && is_loopback;
        self.add_host(host, authority.port_u16().unwrap_or(if is_plain { HTTP } else { HTTPS }));
    }

    fn add_host(&mut self, host: &str, port: u16) {
        if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
            self.tcp_ports.insert(port);
        } else {
            self.add_named_host(port);
        }
    }

    fn add_named_host(&mut self, port: u16) {
        self.tcp_ports.extend([port, DNS]);
        // To sort a host's addresses, glibc connects a UDP socket to each, at port 0 or at the one that it was asked
        // about. It sends nothing there.
        self.udp_ports.extend([0, DNS]);
    }
}

fn words<'a>(connection: &'a Connection, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let text = connection.settings.get(key).map_or("", String::as_str);
    text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The TCP ports, and whether it may look up names.
    fn needs(system: &str, allow: &[&str], settings: Value) -> (Vec<u16>, bool) {
        let connection = serde_json::from_value(json!({"type": system, "allow": allow, "settings": settings}));
        let network = Network::needed_by(&[connection.unwrap()]);
        assert_eq!(network.needs_any_tcp_port, system == "kafka");
        (network.tcp_ports.iter().copied().collect(), network.needs_udp())
    }

    #[test]
    fn no_connection_needs_nothing() {
        let network = Network::needed_by(&[]);
        assert!(!network.needs_tcp() && !network.needs_udp());
    }

    #[test]
    fn a_bucket_needs_its_endpoint_and_the_source_of_its_credentials() {
        let own = json!({"endpoint": "http://127.0.0.1:9000/", "access_key_id": "a"});
        assert_eq!(needs("s3", &[], own), (vec![9000], false));
        let proxied = json!({"AWS_ENDPOINT_URL": "https://[::1]", "aws_access_key_id": "a", "proxy_url": "proxy:3128"});
        assert_eq!(needs("s3", &[], proxied), (vec![53, 443, 3128], true));
        assert_eq!(needs("s3", &[], json!({"access_key_id": "a"})), (vec![53, 443], true));
        assert_eq!(needs("s3", &[], json!({})), (vec![53, 80, 443], true));
    }

    #[test]
    fn bigquery_needs_google_or_its_endpoints() {
        assert_eq!(needs("bigquery", &[], json!({"credentials": "{}"})), (vec![53, 443], true));
        let emulator = json!({"endpoint": "http://127.0.0.1:9050", "grpc_endpoint": "http://127.0.0.1:9060"});
        assert_eq!(needs("bigquery", &[], emulator), (vec![9050, 9060], false));
    }

    #[test]
    fn components_need_their_prefixes_and_redirects() {
        let redirects = json!({"redirects": "https://a.example:8443/x, https://user@b.example:444"});
        assert_eq!(needs("components", &["oci://r.example/acme"], redirects), (vec![53, 443, 444, 8443], true));
        let local = ["oci://127.0.0.1", "oci://127.0.0.1:5000/a"];
        assert_eq!(needs("components", &local, json!({})), (vec![80, 5000], false));
    }

    #[test]
    fn a_database_needs_the_port_of_its_url() {
        assert_eq!(needs("postgres", &[], json!({"url": "jdbc:postgresql://db/shop"})), (vec![53, 5432], true));
        assert_eq!(
            needs("mysql", &[], json!({"url": "mysql://me:pw@[::1]:3307?sslmode=disable"})),
            (vec![3307], false)
        );
    }

    #[test]
    fn kafka_may_need_any_port_and_any_name() {
        assert!(needs("kafka", &[], json!({"bootstrap.servers": "127.0.0.1:1"})).1);
    }
}
