//! On a server, a name in a connection must not lead into the operator's own network, whatever its owner puts into the DNS.
//! So the client looks names up through this resolver, and connects only to the addresses that it has passed.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use cofferdam_data::base::{Error, Result};
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// The ranges in IANA's registries of special-purpose addresses that are not the internet's, with multicast, and those of
/// IPv6 that stand for IPv4 addresses.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 2001::/23 2001:db8::/32 2002::/16 4000::/2 8000::/1";

static NOT_PUBLIC_RANGES: LazyLock<Vec<IpNet>> =
    LazyLock::new(|| NOT_PUBLIC.split_whitespace().filter_map(|range| range.parse().ok()).collect());

/// Where a connection's names may lead. With no ranges, that is any public address.
#[derive(Clone, Default)]
pub struct Addresses(Vec<IpNet>);

impl Addresses {
    pub fn parse(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            let range = word.parse().or_else(|_| word.parse::<IpAddr>().map(IpNet::from));
            let refusal =
                |_| Error::invalid(format!("`addresses` has `{word}`, which is not a range such as `10.1.0.0/16`"));
            ranges.push(range.map_err(refusal)?);
        }
        Ok(Self(ranges))
    }

    fn allows(&self, host: &str, address: IpAddr) -> bool {
        let address = address.to_canonical();
        if !self.0.is_empty() {
            return self.0.iter().any(|range| range.contains(&address));
        }
        (host == "localhost" && address.is_loopback())
            || !NOT_PUBLIC_RANGES.iter().any(|range| range.contains(&address))
    }
}

impl Resolve for Addresses {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self.clone();
        Box::pin(async move {
            let host = name.as_str();
            let found = tokio::net::lookup_host((host, 0)).await?;
            let allowed: Vec<SocketAddr> = found.filter(|found| addresses.allows(host, found.ip())).collect();
            if allowed.is_empty() {
                return Err(ForbiddenAddress(host.to_owned()).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

/// The name has only addresses that are not allowed. It does not say which, since a tenant reads it.
#[derive(Debug)]
pub struct ForbiddenAddress(String);

impl fmt::Display for ForbiddenAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} leads to an address that the connection does not allow", self.0)
    }
}

impl std::error::Error for ForbiddenAddress {}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(ranges: &str, host: &str, address: &str) -> bool {
        Addresses::parse(ranges).unwrap().allows(host, address.parse().unwrap())
    }

    #[test]
    fn by_default_a_name_leads_only_to_public_addresses() {
        assert_eq!(NOT_PUBLIC_RANGES.len(), NOT_PUBLIC.split_whitespace().count());
        for address in ["93.184.215.14", "172.32.0.1", "2606:2800::1", "::ffff:93.184.215.14"] {
            assert!(allows("", "api.example", address), "{address}");
        }
        let inside = "0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 255.255.255.255 \
            :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fd00::1 fe80::1 ff02::1";
        for address in inside.split_whitespace() {
            assert!(!allows("", "api.example", address), "{address}");
        }
        assert!(allows("", "localhost", "127.0.0.1") && !allows("", "localhost", "10.0.0.1"));
    }

    #[test]
    fn ranges_take_the_place_of_the_default() {
        let ranges = "10.1.0.0/16, fd00::1";
        assert!(allows(ranges, "api.internal", "10.1.2.3") && allows(ranges, "api.internal", "fd00::1"));
        assert!(!allows(ranges, "api.internal", "10.2.0.1") && !allows(ranges, "api.internal", "93.184.215.14"));
    }
}
