"""Gives an empty database the search index, which no model describes. An older one has it by migration."""

from django.db.backends.base.schema import BaseDatabaseSchemaEditor

STATEMENTS = {
    # The terms arrive already divided, and the text itself is in the content table.
    "sqlite": [
        "CREATE VIRTUAL TABLE trajectories_search"
        " USING fts5(terms, content='', columnsize=0, tokenize='ascii')"
    ],
    "postgresql": [
        "CREATE TABLE trajectories_search (content_id bigint NOT NULL, terms tsvector NOT NULL)",
        "CREATE INDEX trajectories_search_content ON trajectories_search (content_id)",
        "CREATE INDEX trajectories_search_terms ON trajectories_search USING gin (terms)",
    ],
}


def create_index(editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)
