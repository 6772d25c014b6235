"""The address checks, with no lookup and no connection."""

import random
import socket
from contextlib import suppress
from ipaddress import ip_address, ip_network

import pytest

from app.services.webhooks.targets import checked_target
from app.settings import Settings
from scoring.errors import RefusalError

PUBLIC_V4, PUBLIC_V6 = "93.184.216.34", "2606:2800:220:1::1"
PRIVATE_V4 = [
    "127.0.0.1", "127.255.0.3", "0.0.0.0", "10.1.2.3", "172.16.0.1", "172.31.255.255",
    "192.168.1.1", "169.254.169.254", "100.64.0.1", "100.100.100.200", "192.0.0.192",
    "168.63.129.16", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255",
]  # fmt: skip
PRIVATE_V6 = [
    "::1", "::", "fe80::1", "fec0::1", "fd00:ec2::254", "ff02::1", "::ffff:127.0.0.1",
    "::ffff:a9fe:a9fe", "::127.0.0.1", "::ffff:0:10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1",
    "2002:7f00:1::", "2001:0:a00:1::1", "2001:db8::1",
]  # fmt: skip
ODD_SPELLINGS = ["2130706433", "0x7f000001", "0x7f.1", "127.1", "017700000001", "0", "0xA9FEA9FE"]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("The network was used."))


def check(url, resolves_to=(), allowed=()):
    return checked_target(url, [ip_network(each) for each in allowed], lambda _: resolves_to)


def refusal(url, **options):
    with pytest.raises(RefusalError) as raised:
        check(url, **options)
    return raised.value.code


@pytest.mark.parametrize("host", [*PRIVATE_V4, *ODD_SPELLINGS, *(f"[{a}]" for a in PRIVATE_V6)])
def test_private_addresses_are_refused_however_they_are_written(host):
    assert refusal(f"http://{host}:8080/", resolves_to=[PUBLIC_V4]) == "private_target"


@pytest.mark.parametrize("address", [*PRIVATE_V4, *PRIVATE_V6, "fe80::1%eth0"])
def test_one_private_address_among_a_names_public_ones_is_refused(address):
    assert refusal("https://hooks.example/", resolves_to=[PUBLIC_V4, address]) == "private_target"


@pytest.mark.parametrize("address", [PUBLIC_V4, PUBLIC_V6, "172.32.0.1", f"64:ff9b::{PUBLIC_V4}"])
def test_public_addresses_pass(address):
    target = check("https://bücher.example/a?b=c", resolves_to=[address, address])
    assert target.addresses == (ip_address(address),)


@pytest.mark.parametrize(
    "url",
    [
        "hooks.example", "ftp://hooks.example/", "file:///etc/hosts", "http:///a", "http://[::1",
        "https://user:password@hooks.example/", "http://hooks.example:99999/", "http://a:0/",
        "http://0177.0.0.1/", "http://xn--/", "http://a:b/", "http://[fe80::1%é]/",
    ],
)  # fmt: skip
def test_other_urls_are_refused(url):
    assert refusal(url, resolves_to=[PUBLIC_V4]) == "bad_url"


def test_any_text_is_refused_or_leads_to_a_public_address():
    pieces = [
        *"[]:%@./\\#?é。 -0179xf",
        "::",
        "0x",
        "xn--",
        "ffff",
        "127",
        "%00",
        "\uff11",
        "a" * 70,
    ]
    rng, passed = random.Random(0), 0
    for _ in range(5000):
        url = "http://" + "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        with suppress(RefusalError):
            assert all(each.is_global for each in check(url, [PUBLIC_V4]).addresses), url
            passed += 1
    assert 0 < passed < 5000


def test_a_name_with_no_address_is_refused():
    def fail(_host):
        raise socket.gaierror

    assert refusal("https://hooks.example/") == "unknown_host"
    with pytest.raises(RefusalError, match="no address"):
        checked_target("https://hooks.example/", [], fail)


def test_the_operator_allows_only_the_networks_named(monkeypatch):
    monkeypatch.setenv("DETHRONE_WEBHOOK_ALLOWED_NETWORKS", "10.1.0.0/16, 127.0.0.1,fd00::/64")
    allowed = Settings().webhook_allowed_networks
    for host in ("10.1.2.3", "[::ffff:10.1.2.3]", "127.0.0.1", "[fd00::1]"):
        assert check(f"http://{host}/", allowed=allowed).addresses
    for host in ("10.2.0.1", "127.0.0.2", "[::1]", "169.254.169.254"):
        assert refusal(f"http://{host}/", allowed=allowed) == "private_target"
