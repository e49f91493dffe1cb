"""Webhooks."""

from collections.abc import Sequence

from tuner.client.connection import Connection, path_of
from tuner.webhooks import models as api


class Webhooks(Connection):
    def webhooks(self, program: str) -> list[api.Webhook]:
        return self.read(api.Webhooks, program, "webhooks").webhooks

    def add_webhook(self, program: str, url: str, kinds: Sequence[str] = api.EVENT_KINDS) -> api.AddedWebhook:
        return self.call(api.AddedWebhook, "POST", path_of(program, "webhooks"), {"url": url, "kinds": kinds})

    def remove_webhook(self, program: str, webhook_id: int) -> api.Webhook:
        return self.call(api.Webhook, "DELETE", path_of(program, "webhooks", webhook_id))
