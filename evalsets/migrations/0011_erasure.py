"""Lets a revision be erased, and records whose words the existing copies of turns hold."""

import hashlib
from typing import Any

from django.db import migrations, models

COPIES = [("evalsets", "Case"), ("promptlab", "Lab"), ("eval_sessions", "Session")]


def record_end_users(apps: Any, schema_editor: Any) -> None:
    """A turn that has been deleted gets no record, so its copies are listed as of an unknown end user."""
    copied_source = apps.get_model("core", "CopiedSource")
    spans = apps.get_model("trajectories", "StoredSpan").objects
    facets = apps.get_model("trajectories", "Facet").objects.filter(kind="end_user")
    for app_label, name in COPIES:
        copies = apps.get_model(app_label, name).objects.filter(source_kind="turn")
        copied = spans.filter(pk__in=copies.values("source_id"))
        rows = []
        for span_id, trajectory_id in copied.values_list("pk", "trace__trajectory"):
            end_users = facets.filter(trajectory=trajectory_id).values_list("value", flat=True)
            digests = [hashlib.sha256(end_user.encode()).hexdigest() for end_user in end_users]
            for digest in ["", *digests]:
                rows.append(copied_source(kind="turn", source_id=span_id, end_user_digest=digest))
        copied_source.objects.bulk_create(rows, ignore_conflicts=True, batch_size=200)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0006_erasure"),
        ("eval_sessions", "0009_answers_relation"),
        ("evalsets", "0010_staged_writes"),
        ("promptlab", "0008_phrases"),
        ("trajectories", "0009_content_reference"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="erased_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("erased_at__isnull", False)), fields=["case"], name="revision_erased"
            ),
        ),
        migrations.RunPython(record_end_users, migrations.RunPython.noop),
    ]
