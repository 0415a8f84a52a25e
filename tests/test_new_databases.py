"""An empty database gets its schema from the models. It must be the one that the migrations would make."""

import pytest
from django.db import connection, migrations, models, transaction
from django.db.migrations.loader import MigrationLoader

from evalplatform.core.db import schema
from tests.support import catalogue
from tests.support.installation import Installation

DIES_BEFORE_THE_END = """
import os
from django.db.models.signals import post_migrate
from evalplatform.core.db.schema import migrate_if_needed
post_migrate.connect(lambda **details: os._exit(9), weak=False)
migrate_if_needed()
"""


def differences(ours, theirs):
    return {"only from the models": ours - theirs, "only from the migrations": theirs - ours}


def test_a_new_database_equals_one_that_ran_every_migration(fresh, tmp_path_factory):
    """If this fails, see `extra_steps` in `core/db/schema.py`."""
    assert fresh.run("adopt_secret").returncode == 0
    with Installation(tmp_path_factory.mktemp("replayed")) as replayed:
        assert replayed.run("migrate", "--skip-checks").returncode == 0
        with catalogue.connect(fresh) as ours, catalogue.connect(replayed) as theirs:
            for read in (catalogue.definitions, catalogue.rows):
                found = differences(read(ours), read(theirs))
                assert not any(found.values()), found
            assert "trajectories_search" in {table for table, _text in catalogue.definitions(ours)}
            assert ours.execute("SELECT COUNT(*) FROM scoring_rubric").fetchone() == (1,)


def test_a_first_start_that_is_killed_leaves_nothing_and_several_can_then_start_at_once(fresh):
    assert fresh.run("shell", "--no-imports", "-c", DIES_BEFORE_THE_END).returncode == 9
    with catalogue.connect(fresh) as database:
        assert catalogue.table_names(database) == []

    for file in fresh.home.glob("*.sqlite3*"):
        file.unlink()
    commands = [fresh.start("token", name) for name in ("ann", "bo", "cy")]
    for command in commands:
        assert command.popen.wait(120) == 0, command.output
    with catalogue.connect(fresh) as database:
        recorded = database.execute("SELECT app, name FROM django_migrations").fetchall()
        assert sorted(recorded) == sorted(schema.migrations_on_disk())
        assert database.execute("SELECT COUNT(*) FROM core_apitoken").fetchone() == (3,)


def test_the_listed_migrations_are_those_that_django_loads():
    loader = MigrationLoader(None)
    assert schema.migrations_on_disk() == set(loader.disk_migrations)
    # Django counts a squashed migration as applied only if all that it replaces are recorded too.
    assert not loader.replacements


@pytest.mark.django_db(transaction=True)
def test_a_later_migration_applies_to_a_new_database():
    """The tests' own database is a new one. Each step must find something that the models made."""
    later = migrations.Migration("9999_later", "scoring")
    state = MigrationLoader(connection).project_state()
    for constraint in state.models["scoring", "rubric"].options["constraints"]:
        later.operations.append(migrations.RemoveConstraint("rubric", constraint.name))
    for index in state.models["scoring", "score"].options["indexes"]:
        later.operations.append(migrations.RemoveIndex("score", index.name))
    unindexed = models.ForeignKey("core.User", models.PROTECT, null=True, db_index=False, db_constraint=False)
    later.operations.append(migrations.AlterField("rubric", "author", unindexed))

    def constraints():
        with connection.cursor() as cursor:
            found = connection.introspection.get_constraints(cursor, "scoring_rubric")
        return {tuple(constraint["columns"]) for constraint in found.values()}

    before = constraints()
    with schema.schema_transaction():
        with connection.schema_editor() as editor:
            later.apply(state, editor)
        assert before - constraints() == {("name", "version"), ("author_id",)}
        transaction.set_rollback(True)
