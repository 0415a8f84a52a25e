from evalplatform.jobs import registry, supervisor


def test_children_are_watched_and_a_stop_is_heard_between_periodic_tasks(monkeypatch):
    calls = []
    running = supervisor.Supervisor(listener=None, served=["bulk"])
    monkeypatch.setattr(running, "_restart_dead_children", lambda: calls.append("watch"))
    tasks = [lambda: 1 / 0, lambda: running._request_stop(0, None), lambda: calls.append("too late")]
    monkeypatch.setattr(registry, "periodic_tasks", tasks)
    supervisor._run_periodic_tasks(running._periodic_round(lambda: calls.append("heartbeat")))
    assert calls == ["heartbeat", "watch", "watch"]
