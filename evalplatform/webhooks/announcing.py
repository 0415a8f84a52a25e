"""The apps above call this to tell the webhooks of what has happened."""

import functools
import hashlib
import json
import uuid
from collections.abc import Callable

from django.utils import timezone, translation

from evalplatform.jobs import lanes
from evalplatform.webhooks.messages import Announcement, WebhookEvent, public_url
from evalplatform.webhooks.models import Delivery, Webhook

silencers: list[Callable[[Announcement], bool]] = []
"""A message goes to no webhook if any of these returns True for it."""


def announce(event: WebhookEvent, compose: Callable[[], Announcement | None]) -> None:
    """Queues a message. Call it in the transaction of the change, so that the two commit together.

    `compose` is called once for each language that someone listens in, and so never if nobody does.
    """

    @functools.cache
    def message_in(language: str) -> Announcement | None:
        with translation.override(language):
            message = compose()
        if message and any(is_silenced(message) for is_silenced in silencers):
            return None
        return message

    deliveries = []
    for webhook in Webhook.objects.filter(is_active=True):
        if event not in webhook.events:
            continue
        message = message_in(webhook.language)
        if message:
            deliveries.append(new_delivery(webhook, event, message))
    if deliveries:
        # A conflict means that the webhook has been told of this occurrence already.
        Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)
        lanes.wake(lanes.INTERACTIVE)


def new_delivery(webhook: Webhook, event: WebhookEvent, message: Announcement) -> Delivery:
    """Returns a delivery that is not saved yet."""
    payload = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": event.value,
        "timestamp": timezone.localtime().isoformat(timespec="seconds"),
        "title": message.title,
        "lines": message.lines,
        "url": public_url(message.path),
        "data": message.data,
    }
    key = hashlib.sha256(json.dumps(message.key).encode()).hexdigest()
    return Delivery(
        webhook=webhook, event=event, key=key, payload=payload, lane=lanes.INTERACTIVE, resource=webhook.pk
    )
