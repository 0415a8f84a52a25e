import time

import pytest
from django.utils import timezone
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from evalplatform.jobs import broker, lanes, processes, supervisor, tasks
from evalplatform.jobs.broker import ClusterBroker
from sessions.actions.sessions import submit_session
from sessions.models import Answer
from tests.support.outage import database_away


@pytest.fixture
def cluster(transactional_db, monkeypatch):
    """Past the wake-up with which it starts."""
    monkeypatch.setattr(broker, "LOOK_SECONDS", 0)
    monkeypatch.setattr(broker, "WAKE_SECONDS", 3600)
    cluster = ClusterBroker(lanes.INTERACTIVE)
    assert woken(cluster) == [lanes.INTERACTIVE]
    return cluster


def woken(cluster):
    return [SignedPackage.loads(payload)["args"][0] for _key, payload in cluster.dequeue()]


def test_a_cluster_joins_in_work_whose_wake_up_went_to_another_machine(cluster, admin, models):
    assert woken(cluster) == []
    submit_session(actor=admin, question="Why?", models=["gpt-a", "claude-b"])
    assert woken(ClusterBroker(lanes.INTERACTIVE)) == [lanes.INTERACTIVE]
    assert not OrmQ.objects.filter(lock__lte=timezone.now()).exists()
    assert woken(cluster) == [lanes.INTERACTIVE]
    Answer.objects.update(due_at=timezone.now() + lanes.LEASE)
    assert woken(cluster) == []


def test_a_clusters_queue_outlasts_the_database(cluster):
    lanes.wake(lanes.INTERACTIVE)
    with database_away() as failed:
        assert woken(cluster) == []
        cluster.acknowledge(1)
    assert len(failed) == 2
    assert woken(cluster) == [lanes.INTERACTIVE]


def test_a_cluster_is_silent_until_its_own_runner_stirs(transactional_db, monkeypatch):
    def run_once(lane, on_alive):
        monkeypatch.setattr(tasks, "on_alive", on_alive)
        with database_away():
            tasks.run_lane(lane)

    monkeypatch.setattr(processes, "run_cluster", run_once)
    ours = supervisor.Cluster(lanes.BULK, None)
    monkeypatch.setattr(supervisor, "SILENT_SECONDS", time.monotonic() / 2)
    lanes.record_heartbeat(lanes.BULK)
    assert ours.has_hung()
    ours.serve()
    assert not ours.has_hung()
