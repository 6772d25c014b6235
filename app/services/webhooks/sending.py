"""One attempt at a delivery, signed as the Standard Webhooks specification says."""

import asyncio
import random
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from http import HTTPStatus

import httpx
from standardwebhooks.webhooks import Webhook

from app.services.webhooks.targets import Address, Resolver, Target, checked_target, look_up
from app.settings import Settings
from app.storage import webhooks
from app.storage.database import Database
from app.storage.webhooks import Claim
from scoring.errors import RefusalError

# A claim outlasts its attempt by this much, which covers replicas whose clocks differ.
_CLAIM_MARGIN_SECONDS = 20


def deliver_next(
    database: Database, settings: Settings, webhook_id: str, resolve: Resolver = look_up
) -> bool:
    """False if nothing is due."""
    with database.write() as tx:
        now = datetime.now(UTC)
        until = now + timedelta(seconds=settings.webhook_timeout_seconds + _CLAIM_MARGIN_SECONDS)
        claim = webhooks.claim_next(tx, webhook_id, now, until)
    if claim is None:
        return False
    status, error = _attempt(claim, settings, resolve)
    now, waits = datetime.now(UTC), settings.webhook_retry_seconds
    gone, retry_at = status == HTTPStatus.GONE, None
    if error and not gone and claim.attempts <= len(waits):
        retry_at = now + timedelta(seconds=waits[claim.attempts - 1] * random.uniform(1, 1.2))
    with database.write() as tx:
        webhooks.settle(tx, claim, status, error, retry_at)
    if gone:
        with database.write() as tx:
            webhooks.disable(tx, webhook_id, now, "The receiver has answered 410 Gone.")
    return True


def _attempt(claim: Claim, settings: Settings, resolve: Resolver) -> tuple[int | None, str | None]:
    """The receiver's status, and what went wrong. Nothing else that it says is kept."""
    limit, started = settings.webhook_timeout_seconds, time.monotonic()
    try:
        target = checked_target(claim.url, settings.webhook_allowed_networks, resolve)
        left = limit - (time.monotonic() - started)
        status = asyncio.run(asyncio.wait_for(_post(target, claim, left), left))
    except RefusalError as refusal:
        return None, refusal.message
    except (TimeoutError, httpx.TimeoutException):
        return None, f"The receiver did not answer within {limit:g} s."
    except httpx.ConnectError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return None, "The receiver's TLS certificate could not be verified."
        return None, "No connection to the receiver could be made."
    except (httpx.TransportError, OSError):
        return None, "The receiver hung up, or its answer was not HTTP."
    if httpx.codes.is_redirect(status):
        return status, f"The receiver answered {status}; redirects are not followed."
    return status, None if httpx.codes.is_success(status) else f"The receiver answered {status}."


async def _post(target: Target, claim: Claim, seconds: float) -> int:
    now, url = datetime.now(UTC), target.url
    headers = {
        "host": url.netloc.decode(),
        "content-type": "application/json",
        "user-agent": "Dethrone",
        "webhook-id": claim.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(claim.secret).sign(claim.id, now, claim.payload),
    }
    extensions = {
        "sni_hostname": url.raw_host.decode(),
        "timeout": {"connect": seconds / min(len(target.addresses), 3)},
    }
    *first, last = target.addresses
    # A bare transport knows no proxies or redirects, logs no URL, and leaves the body unread.
    async with httpx.AsyncHTTPTransport(verify=_trusted_certificates()) as transport:

        async def status_from(address: Address) -> int:
            pinned = url.copy_with(host=str(address))
            request = httpx.Request(
                "POST", pinned, headers=headers, content=claim.payload, extensions=extensions
            )
            response = await transport.handle_async_request(request)
            await response.aclose()
            return response.status_code

        for address in first:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await status_from(address)
        return await status_from(last)


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
