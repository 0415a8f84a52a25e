"""Gives stored spans their trajectory and their start, and has every trajectory assembled again."""

from typing import Any

from django.db import migrations

START_NS = {
    "sqlite": "json_extract(packed_facts, '$.start_ns')",
    "postgresql": """substring(packed_facts FROM '"start_ns": ?([0-9]+)')::bigint""",
}


def fill_in(apps: Any, editor: Any) -> None:
    vendor = editor.connection.vendor
    editor.execute(
        f"UPDATE trajectories_storedspan SET start_ns = COALESCE({START_NS[vendor]}, 0),"
        " trajectory_id = (SELECT trajectory_id FROM trajectories_trace WHERE id = trace_id)"
    )
    # Assembly takes the version for the most spans that a trajectory can have gained.
    editor.execute(
        "UPDATE trajectories_trajectory SET is_stale = TRUE, version = 1 + (SELECT COUNT(*)"
        " FROM trajectories_storedspan WHERE trajectory_id = trajectories_trajectory.id) - span_count"
    )
    editor.execute("UPDATE trajectories_trajectory SET version = 1 WHERE version < 1")

    # The ids of content were counted in the store's row, and now come from the table's own counter.
    last_id = (
        apps.get_model("trajectories", "Store").objects.values_list("last_content_id", flat=True).first()
    )
    if last_id and vendor == "postgresql":
        editor.execute("SELECT setval(pg_get_serial_sequence('trajectories_content', 'id'), %s)", [last_id])
    elif last_id:
        editor.execute("DELETE FROM sqlite_sequence WHERE name = 'trajectories_content'")
        editor.execute(
            "INSERT INTO sqlite_sequence (name, seq) VALUES ('trajectories_content', %s)", [last_id]
        )


class Migration(migrations.Migration):
    dependencies = [("trajectories", "0012_segments")]
    operations = [migrations.RunPython(fill_in), migrations.RemoveField("store", "last_content_id")]
