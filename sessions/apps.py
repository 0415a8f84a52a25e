from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class SessionsConfig(AppConfig):
    name = "sessions"
    # "sessions" is taken by django.contrib.sessions.
    label = "eval_sessions"
    verbose_name = _("Side-by-Side")

    def ready(self) -> None:
        from evalplatform.core import navigation
        from evalplatform.core.navigation import Link, Panel, Section, Step
        from evalplatform.core.roles import Ability
        from evalplatform.jobs import registry
        from sessions import progress, selectors, tasks
        from sessions.models import Batch, Session

        registry.work_kinds.extend([tasks.ANSWERING, tasks.JUDGING])
        registry.topics["sessions"] = registry.Topic(selectors.may_read(Session), progress.session_state)
        registry.topics["batches"] = registry.Topic(selectors.may_read(Batch), progress.batch_state)
        navigation.add_links(
            Section.TOOLS,
            Link(_("Side-by-Side"), "view_column", "admin:eval_sessions_session_changelist"),
            Link(_("Batches"), "table_rows", "admin:eval_sessions_batch_changelist"),
        )
        navigation.first_steps.append(
            Step(
                Link(_("Compare them"), "view_column", "admin:eval_sessions_session_add", Ability.ENGINEER),
                _("Ask one question, and watch the answers arrive side by side."),
                Session.objects.exists,
            )
        )
        navigation.home_panels.append(Panel("sessions/recent.html", selectors.recent_sessions))
