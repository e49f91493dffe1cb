"""Webhooks."""

from fastapi import APIRouter

from tuner.notify import webhooks
from tuner.schemas import webhooks as api
from tuner.web.access import Administering, Id

router = APIRouter(prefix="/programs/{program}/webhooks", tags=["webhooks"])


@router.post("", status_code=201)
def add_webhook(call: Administering, wanted: api.NewWebhook) -> api.AddedWebhook:
    """Only for the server's admin, since it makes the server call an address from inside its network."""
    call.caller.require(None, "admin")
    return call.ticker.after(call.name, webhooks.add(call.home, call.program, wanted, call.actor))


@router.get("")
def list_webhooks(call: Administering) -> api.Webhooks:
    return webhooks.listing(call.home, call.program)


@router.delete("/{webhook_id}")
def remove_webhook(call: Administering, webhook_id: Id) -> api.Webhook:
    return webhooks.remove(call.home, call.program, webhook_id, call.actor)
