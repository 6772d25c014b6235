"""Where a webhook may be sent: to public addresses, and to networks that the operator allows."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpx

from scoring.errors import RefusalError

Address = IPv4Address | IPv6Address
Networks = Sequence[IPv4Network | IPv6Network]
Resolver = Callable[[str], Sequence[str]]

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not public, though `is_global` says so in some Python releases: protocol assignments, 6to4 and
# its relays, and the address at which Azure's hosts serve their guests.
_NOT_PUBLIC = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "168.63.129.16/32"))
)


@dataclass(frozen=True)
class Target:
    url: httpx.URL
    # Connect to these and never to the name, whose next lookup could give others.
    addresses: tuple[Address, ...]


def look_up(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def checked_target(text: str, allowed: Networks, resolve: Resolver = look_up) -> Target:
    url = _parsed(text)
    addresses = _addresses(url.raw_host.decode(), resolve)
    if not all(_is_public(each) or any(each in net for net in allowed) for each in addresses):
        raise RefusalError(
            "private_target",
            "The webhook's `url` leads to a private, loopback or link-local address; the operator "
            "can allow its network in DETHRONE_WEBHOOK_ALLOWED_NETWORKS.",
        )
    return Target(url, addresses)


def _parsed(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        # Each of these raises on a host that cannot be spelled its way.
        named = url.host and url.raw_host
        usable_port = url.port is None or 0 < url.port < 2**16
        if url.scheme in ("http", "https") and named and usable_port and not url.userinfo:
            return url
    raise RefusalError(
        "bad_url", "A webhook's `url` must look like https://HOST/PATH, with no user or password."
    )


def _addresses(host: str, resolve: Resolver) -> tuple[Address, ...]:
    with suppress(ValueError):
        return (_unmapped(ip_address(host)),)
    # Spellings such as 0x7f.1 and 2130706433.
    with suppress(OSError):
        return (IPv4Address(socket.inet_aton(host)),)
    with suppress(OSError, UnicodeError):
        if found := resolve(host):
            return tuple(dict.fromkeys(_unmapped(ip_address(each)) for each in found))
    raise RefusalError("unknown_host", "The host of the webhook's `url` has no address in DNS.")


def _unmapped(address: Address) -> Address:
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_public(address: Address) -> bool:
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if isinstance(address, IPv6Address) and (address not in _GLOBAL_UNICAST or address.scope_id):
        return False
    special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not special
