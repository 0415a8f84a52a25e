from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "evalplatform.jobs"

    def ready(self) -> None:
        from evalplatform.jobs import events, lanes, registry, staging

        registry.periodic_tasks.extend(
            [events.forget_old_events, lanes.adopt_abandoned_work, staging.discard_abandoned]
        )
