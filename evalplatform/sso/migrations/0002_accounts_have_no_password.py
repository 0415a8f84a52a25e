from typing import Any

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import migrations


def mark_accounts(apps: Any, schema_editor: Any) -> None:
    """Marks each account that belongs to the identity provider, and removes any password that it was given."""
    identities = apps.get_model("sso", "Identity").objects.all()
    users = apps.get_model("core", "User").objects.filter(pk__in=identities.values("user"))
    users.update(uses_single_sign_on=True)
    users.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).update(password=make_password(None))


class Migration(migrations.Migration):
    dependencies = [("sso", "0001_initial"), ("core", "0005_single_sign_on_accounts")]

    operations = [migrations.RunPython(mark_accounts, migrations.RunPython.noop)]
