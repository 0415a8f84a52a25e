from typing import Any

from django.db import migrations

STATEMENTS = {
    # The terms arrive already divided, and the text itself is in the content table.
    "sqlite": [
        "CREATE VIRTUAL TABLE trajectories_search USING fts5(terms, content='', columnsize=0, tokenize='ascii')"
    ],
    "postgresql": [
        "CREATE TABLE trajectories_search (content_id bigint NOT NULL, terms tsvector NOT NULL)",
        "CREATE INDEX trajectories_search_content ON trajectories_search (content_id)",
        "CREATE INDEX trajectories_search_terms ON trajectories_search USING gin (terms)",
    ],
}


def create_index(apps: Any, editor: Any) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


def drop_index(apps: Any, editor: Any) -> None:
    editor.execute("DROP TABLE trajectories_search")


class Migration(migrations.Migration):
    dependencies = [("trajectories", "0001_initial")]
    operations = [migrations.RunPython(create_index, drop_index)]
