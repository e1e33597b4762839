//! Which addresses the proxy may connect to. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Public,
    Private,
    Loopback,
    /// Cloud metadata services are here.
    LinkLocal,
    /// Unspecified, multicast, translated, tunnelled, or set aside for another use.
    Reserved,
}

/// IANA's special-purpose ranges. The first that holds an address counts.
const V4_RANGES: &[([u8; 4], u32, Kind)] = &[
    ([0, 0, 0, 0], 8, Kind::Reserved),
    ([10, 0, 0, 0], 8, Kind::Private),
    // Alibaba's metadata service, and Azure's platform address.
    ([100, 100, 100, 200], 32, Kind::Reserved),
    ([168, 63, 129, 16], 32, Kind::Reserved),
    ([100, 64, 0, 0], 10, Kind::Private),
    ([127, 0, 0, 0], 8, Kind::Loopback),
    ([169, 254, 0, 0], 16, Kind::LinkLocal),
    ([172, 16, 0, 0], 12, Kind::Private),
    ([192, 0, 0, 0], 24, Kind::Reserved),
    ([192, 0, 2, 0], 24, Kind::Reserved),
    ([192, 88, 99, 0], 24, Kind::Reserved),
    ([192, 168, 0, 0], 16, Kind::Private),
    ([198, 18, 0, 0], 15, Kind::Private),
    ([198, 51, 100, 0], 24, Kind::Reserved),
    ([203, 0, 113, 0], 24, Kind::Reserved),
    ([224, 0, 0, 0], 3, Kind::Reserved),
];

/// Whatever is in none of these is reserved, and that includes every way to spell IPv4 in IPv6.
const V6_RANGES: &[([u16; 8], u32, Kind)] = &[
    ([0, 0, 0, 0, 0, 0, 0, 1], 128, Kind::Loopback),
    ([0xfe80, 0, 0, 0, 0, 0, 0, 0], 10, Kind::LinkLocal),
    // Amazon's metadata service.
    ([0xfd00, 0xec2, 0, 0, 0, 0, 0, 0], 32, Kind::Reserved),
    ([0xfc00, 0, 0, 0, 0, 0, 0, 0], 7, Kind::Private),
    ([0x2001, 0, 0, 0, 0, 0, 0, 0], 23, Kind::Reserved),
    ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 0], 32, Kind::Reserved),
    ([0x2002, 0, 0, 0, 0, 0, 0, 0], 16, Kind::Reserved),
    ([0x3fff, 0, 0, 0, 0, 0, 0, 0], 20, Kind::Reserved),
    ([0x2000, 0, 0, 0, 0, 0, 0, 0], 3, Kind::Public),
];

pub fn kind(address: IpAddr) -> Kind {
    match address {
        IpAddr::V4(address) => {
            let shared = |first| (address.to_bits() ^ Ipv4Addr::from(first).to_bits()).leading_zeros();
            V4_RANGES.iter().find(|(first, bits, _)| shared(*first) >= *bits).map_or(Kind::Public, |it| it.2)
        }
        IpAddr::V6(address) => {
            let shared = |first| (address.to_bits() ^ Ipv6Addr::from(first).to_bits()).leading_zeros();
            V6_RANGES
                .iter()
                .find(|(first, bits, _)| shared(*first) >= *bits)
                .map_or(Kind::Reserved, |it| it.2)
        }
    }
}

/// Whether a resolver would read a lower-case host as an address. It does so with `2130706433` and `0x7f.1` too.
pub fn is_literal(host: &str) -> bool {
    let last = host.rsplit('.').next().unwrap_or(host);
    let is_number = match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|digit| digit.is_ascii_hexdigit()),
        None => last.bytes().all(|digit| digit.is_ascii_digit()),
    };
    host.contains(':') || is_number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_holds_its_edges_and_not_its_neighbours() {
        let table = [
            (Kind::Public, "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255"),
            (Kind::Public, "128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.169.0.0"),
            (Kind::Public, "198.17.255.255 198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1 2003::1"),
            (Kind::Private, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0"),
            (Kind::Private, "100.127.255.255 198.19.255.255 fc00::1 fdff::1"),
            (Kind::Loopback, "127.0.0.1 127.255.255.255 ::1"),
            (Kind::LinkLocal, "169.254.0.0 169.254.169.254 fe80::1 febf::1"),
            (Kind::Reserved, "0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 192.0.0.192 192.0.2.1"),
            (Kind::Reserved, "100.100.100.200 168.63.129.16 203.0.113.9 :: ff02::1 fec0::1 fd00:ec2::254"),
            (Kind::Reserved, "::ffff:127.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"),
            (Kind::Reserved, "2001::1 2001:db8::1 3fff::1 100::1"),
        ];
        for (expected, addresses) in table {
            for address in addresses.split(' ') {
                assert_eq!(kind(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn every_spelling_of_an_address_is_literal() {
        for host in ["10.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.01", "1.0x7f", "::1"] {
            assert!(is_literal(host), "{host}");
        }
        for host in ["pypi.org", "1.example", "0xide.dev", "10.0.0.1.example", "cafe", "localhost"] {
            assert!(!is_literal(host), "{host}");
        }
    }
}
