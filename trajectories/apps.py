from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TrajectoriesConfig(AppConfig):
    name = "trajectories"
    verbose_name = _("Trajectories")

    def ready(self) -> None:
        from evalplatform.core import sources
        from evalplatform.core.accounts.roles import Ability
        from evalplatform.core.db import schema
        from evalplatform.core.web import middleware
        from evalplatform.core.web.navigation import Link, SidebarSection, add_links
        from evalplatform.gateway.renaming import followers
        from evalplatform.jobs import registry
        from evalplatform.operations.registry import derived_tables
        from trajectories import export_turn, tasks
        from trajectories.models import StoredSpan
        from trajectories.search.rebuilding import fill_index
        from trajectories.search.schema import create_index

        # These routes limit the size of a body themselves, in the terms of their own protocol.
        middleware.self_limiting_prefixes.extend(["/v1/", "/api/public/otel/"])
        sources.kinds["turn"] = sources.SourceKind(
            model=StoredSpan,
            conversation=export_turn.conversation_of,
            title=export_turn.turn_title,
            exchange=export_turn.exchange_of,
        )
        followers.append(lambda rename: rename.update("trajectories.Rerun", "model", "created_at"))
        schema.extra_steps.append(create_index)
        derived_tables["trajectories_search"] = fill_index
        registry.periodic_tasks.extend([tasks.erase_expired, tasks.refresh_some_stale, tasks.price_some])
        add_links(
            SidebarSection.TOOLS,
            Link(_("Trajectories"), "timeline", "admin:trajectories_trajectory_changelist"),
        )
        add_links(
            SidebarSection.SETUP,
            Link(
                _("Trace retention"), "auto_delete", "admin:trajectories_store_changelist", Ability.ADMINISTER
            ),
        )
