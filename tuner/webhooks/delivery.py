"""Sending queued events, signed as Standard Webhooks describes, until each is accepted."""

import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
from sqlalchemy import update
from sqlmodel import col, select

from tuner import clock
from tuner.store.home import Home
from tuner.webhooks.records import SECRET_PREFIX
from tuner.webhooks.tables import DeliveryRow, WebhookRow

TIMEOUT = 10
FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=30), timedelta(hours=1)


def deliver_due(home: Home) -> None:
    due = select(WebhookRow, DeliveryRow).join(DeliveryRow).where(col(DeliveryRow.next_try_at) <= clock.stamp())
    queues: dict[int, list[tuple[WebhookRow, DeliveryRow]]] = {}
    with home.database.read() as session:
        for hook, delivery in session.exec(due.order_by(col(DeliveryRow.attempts), col(DeliveryRow.id))):
            queues.setdefault(hook.id, []).append((hook, delivery))
    # Webhooks go side by side, and each stops at its first failure, so a dead one delays no other.
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda queue: all(_attempt(home, *one) for one in queue), queues.values()))


def _attempt(home: Home, hook: WebhookRow, delivery: DeliveryRow) -> bool:
    # The retry is booked first. That claims this attempt against other servers, and survives a crash during it.
    wait = min(FIRST_WAIT * 2 ** min(delivery.attempts, 10), LONGEST_WAIT)
    this = update(DeliveryRow).where(col(DeliveryRow.id) == delivery.id)
    claim = this.where(col(DeliveryRow.attempts) == delivery.attempts)
    with home.database.write() as session:
        if not session.exec(claim.values(attempts=delivery.attempts + 1, next_try_at=clock.stamp(wait))).rowcount:
            return True
    error = _post(hook, delivery)
    with home.database.write() as session:
        session.exec(this.values(last_error=error) if error else this.values(last_error=None, next_try_at=None))
    return error is None


def _post(hook: WebhookRow, delivery: DeliveryRow) -> str | None:
    """What went wrong, in words that hold neither the URL nor the answer."""
    body, sent_at = json.dumps(delivery.body), str(int(clock.now().timestamp()))
    key = base64.b64decode(hook.secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{delivery.event_id}.{sent_at}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.event_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with httpx.stream("POST", hook.url, content=body, headers=headers, timeout=TIMEOUT) as response:
            return None if response.is_success else f"It answered {response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return f"It could not be reached ({type(error).__name__})."
