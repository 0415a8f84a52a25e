"""Reads webhooks for the rest of the platform."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from evalplatform.core.stored_secrets import is_unreadable
from evalplatform.webhooks.models import Webhook


def unreadable_credentials() -> Iterator[str]:
    for webhook in Webhook.objects.all():
        if is_unreadable(webhook.encrypted_url):
            yield _("the address of the webhook “%(name)s”") % {"name": webhook.name}
        if is_unreadable(webhook.encrypted_secret):
            yield _("the signing secret of the webhook “%(name)s”") % {"name": webhook.name}
