"""Signing in and acting, in the ways that a service is deployed."""

import shutil
import ssl
import subprocess

import httpx
import pytest

from tests.support.pages import send, shown
from tests.support.proxy import Proxy
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import Task


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_two_replicas_behind_an_https_proxy_with_a_prefix_and_a_rotated_token(tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    first, second = Server(tmp_path / "home"), Server(tmp_path / "home")
    with Proxy(first.url, tls, prefix="/models") as proxy:
        for replica in (first, second):
            replica.environment["DETHRONE_PUBLIC_URL"] = f"{proxy.url}/models"

        def take_turns(_):
            on_first = proxy.upstream.base_url.port == first.port
            proxy.upstream.base_url = second.url if on_first else first.url

        hooks = {"request": [take_turns]}
        options = {"verify": trust, "follow_redirects": True, "trust_env": False, "timeout": 180}
        with first, second, httpx.Client(base_url=proxy.url, event_hooks=hooks, **options) as user:
            with first.client() as api:
                task = Task(api)
                verdict = f"/models/verdicts/{task.play()['verdicts'][0]['id']}"
            (action,) = shown(user.get(verdict)).values("form", "action")
            page = shown(send(user, action, token=ADMIN_TOKEN))
            assert all(href.startswith(("/models/", "#")) for href in page.values("a", "href"))
            assert all(each.secure and each.name.startswith("__Host-") for each in user.cookies.jar)
            page = shown(send(user, page.link("/promote"), reason="Better."))
            assert "Done: v2 was promoted over v1" in page.text

            address = page.link("/rollback")
            fields = shown(user.get(address)).hidden | {"reason": "It is too slow."}
            for replica in (first, second):
                replica.stop()
                replica.environment["DETHRONE_ADMIN_TOKEN"] = f"rotated-{ADMIN_TOKEN}"
                replica.start(wait=False)
            for replica in (first, second):
                replica.wait_until_ready()
            page = shown(user.post(address, data=fields), 401)
            assert "Nothing changed" in page.text
            (action,) = page.values("form", "action")
            fields = page.hidden | {"reason": "It is too slow."}
            shown(user.post(action, data=fields | {"token": ADMIN_TOKEN}), 401)
            page = shown(user.post(action, data=fields | {"token": f"rotated-{ADMIN_TOKEN}"}))
            assert (page.values("form", "action")[-1], "too slow" in page.text) == (address, True)
            page = shown(user.post(address, data=page.hidden | {"reason": "It is too slow."}))
            assert "Roll back to v1?" in page.text
            page = shown(user.post(address, data=page.hidden | {"reason": "It is too slow."}))
            assert "Done: v2 was rolled back to v1" in page.text
