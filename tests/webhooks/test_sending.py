"""Single attempts, made by the test against a receiver of its own."""

import shutil
import ssl
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update
from standardwebhooks import Webhook

from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.schemas.webhooks import WebhookIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds.submit import plan_round, play_round
from app.services.submissions import no_files
from app.services.webhooks import registration, sending
from app.services.webhooks.sending import deliver_next
from app.settings import Settings
from app.storage import webhooks as stored
from tests.support.receiver import BODY, SLOW_BODY, SLOW_HEADERS, Receiver
from tests.support.tasks import at_once, first_round, point_fit

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Outbox:
    def __init__(self, database):
        self.database = database
        self.settings = Settings(webhook_allowed_networks="127.0.0.1")

    def register(self, url):
        request = WebhookIn(url=url, events=["verdict.created"])
        allowed = self.settings.webhook_allowed_networks
        self.webhook = registration.create_webhook(self.database, OPERATOR, request, allowed)

    def play(self, challengers=1, on_stored=None):
        fits = [point_fit(f"c{n}", 1 + n / 100) for n in range(challengers)]
        request = RoundIn(**first_round(*fits))
        play_round(
            self.database,
            plan_round(self.database, OPERATOR, "flu", request, no_files),
            on_stored=on_stored,
        )

    def fill(self, url, challengers=1):
        self.register(url)
        self.play(challengers)

    def attempt(self, resolve=lambda _host: [], **settings):
        chosen = self.settings.model_copy(update=settings)
        return deliver_next(self.database, chosen, self.webhook.id, resolve)

    def set(self, table, **values):
        with self.database.write() as tx:
            tx.execute(update(table).values(**values))

    @property
    def deliveries(self):
        return registration.list_deliveries(
            self.database, OPERATOR, self.webhook.id, None, None, 100
        )


@pytest.fixture
def outbox(database_url):
    with open_database(Settings(database_url=database_url)) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="flu"))
        yield Outbox(database)


def test_an_event_is_undone_with_its_change(outbox):
    def fail(_tx, _answer):
        raise ZeroDivisionError

    with Receiver() as receiver:
        outbox.register(receiver.url)
        outbox.set(stored.webhooks, events=["promotion.created"])
        with pytest.raises(ZeroDivisionError):
            outbox.play(on_stored=fail)
        assert outbox.deliveries == []
        outbox.play()
        assert [each.type for each in outbox.deliveries] == ["promotion.created"]


def test_retries_back_off_and_end(outbox):
    with Receiver(500) as receiver:
        outbox.fill(receiver.url)
        for wait in (100, 1000):
            assert outbox.attempt(webhook_retry_seconds=(100, 1000))
            (delivery,) = outbox.deliveries
            waited = (delivery.next_attempt_at - delivery.last_attempt_at).total_seconds()
            assert wait <= waited < 1.2 * wait + 10
            assert not outbox.attempt()
            outbox.set(stored.deliveries, next_attempt_at=datetime.now(UTC))
        assert outbox.attempt(webhook_retry_seconds=(100, 1000))
        (delivery,) = outbox.deliveries
    assert (delivery.status, delivery.attempts, delivery.response_status) == ("failed", 3, 500)
    assert [each.headers["webhook-id"] for each in receiver.received] == [delivery.id] * 3
    with outbox.database.read() as tx:
        assert BODY.decode() not in str(tx.execute(select(stored.deliveries)).all())


def test_racing_senders_send_each_event_once(outbox):
    with Receiver() as receiver:
        outbox.fill(receiver.url, challengers=12)
        at_once([lambda: list(iter(outbox.attempt, False))] * 4)
    sent = sorted(each.headers["webhook-id"] for each in receiver.received)
    assert len(sent) == 12
    assert sent == [each.id for each in reversed(outbox.deliveries)]


def test_a_dead_senders_claim_runs_out(outbox):
    with Receiver() as receiver:
        outbox.fill(receiver.url)
        now = datetime.now(UTC)
        with outbox.database.write() as tx:
            lost = stored.claim_next(tx, outbox.webhook.id, now, now + timedelta(hours=1))
        assert not outbox.attempt()
        outbox.set(stored.deliveries, next_attempt_at=now)
        assert outbox.attempt()
    with outbox.database.write() as tx:
        stored.settle(tx, lost, 500, "Too late to count.", now)
    assert (outbox.deliveries[0].status, outbox.deliveries[0].attempts) == ("delivered", 2)


def test_gone_disables_the_webhook(outbox):
    with Receiver(410) as receiver:
        outbox.fill(receiver.url, challengers=2)
        assert outbox.attempt()
        outbox.play(challengers=3)
        assert not outbox.attempt()
    assert [each.status for each in outbox.deliveries] == ["failed"] * 2
    assert registration.get_webhook(outbox.database, OPERATOR, outbox.webhook.id).disabled_at


@on_sqlite
@pytest.mark.parametrize(
    ("answer", "status", "error"),
    [
        (307, "pending", "redirects are not followed"),
        (SLOW_HEADERS, "pending", "did not answer within 2 s"),
        (SLOW_BODY, "delivered", ""),
        (b"nonsense\r\n\r\n", "pending", "not HTTP"),
    ],
)
def test_awkward_receivers(outbox, answer, status, error):
    with Receiver(answer) as receiver:
        outbox.fill(receiver.url)
        started = time.monotonic()
        outbox.attempt(webhook_timeout_seconds=2)
        assert time.monotonic() - started < 8
    assert [each.path for each in receiver.received] == ["/hook"]
    assert outbox.deliveries[0].status == status
    assert error in (outbox.deliveries[0].error or "")


@on_sqlite
def test_the_address_is_checked_again_when_sending(outbox):
    with Receiver() as receiver:
        outbox.fill(receiver.url)
        outbox.set(stored.webhooks, url=f"http://hooks.example:{receiver.server_port}/")
        outbox.attempt(lambda _host: ["127.0.0.1"], webhook_allowed_networks=())
    assert receiver.received == []
    assert "DETHRONE_WEBHOOK_ALLOWED_NETWORKS" in outbox.deliveries[0].error


@on_sqlite
def test_the_environments_proxy_is_not_used(outbox, monkeypatch):
    with Receiver() as receiver, Receiver() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        outbox.fill(receiver.url)
        outbox.attempt()
    assert (len(receiver.received), proxy.received) == (1, [])


@on_sqlite
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_name_is_looked_up_once_and_its_certificate_is_checked(outbox, tmp_path, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=DNS:hooks.example -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    trusting = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    monkeypatch.setattr(sending, "_trusted_certificates", lambda: trusting)
    lookups, errors = [], []

    def resolve(host):
        lookups.append(host)
        return ["127.0.0.1"]

    with Receiver(tls=tls) as receiver:
        outbox.fill(receiver.url)
        for host in ("other.example", "hooks.example"):
            outbox.set(stored.webhooks, url=f"https://{host}:{receiver.server_port}/a?b=c")
            outbox.attempt(resolve, webhook_retry_seconds=(0,))
            errors.append(outbox.deliveries[0].error)
    assert lookups == ["other.example", "hooks.example"]
    assert errors == ["The receiver's TLS certificate could not be verified.", None]
    (got,) = receiver.received
    assert (got.path, got.headers["host"]) == ("/a?b=c", f"hooks.example:{receiver.server_port}")
    assert Webhook(outbox.webhook.secret).verify(got.body, got.headers)["data"]["task"] == "flu"
