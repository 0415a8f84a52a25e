from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class ScoringConfig(AppConfig):
    name = "evalplatform.scoring"
    verbose_name = _("Scoring")

    def ready(self) -> None:
        from evalplatform.core.erasure.registry import holders
        from evalplatform.core.web.navigation import Link, SidebarSection, add_links
        from evalplatform.gateway.protocol.scripted import structured_scripts
        from evalplatform.gateway.renaming import followers
        from evalplatform.jobs import registry
        from evalplatform.scoring import erasure, tasks
        from evalplatform.scoring.actions import add_default_rubric
        from evalplatform.scoring.judging import scripted_verdicts, sentences

        holders.append(erasure.HOLDER)
        registry.work_kinds.append(tasks.SCORING)
        registry.periodic_tasks.append(tasks.resume_paused_scores)
        followers.append(lambda rename: rename.update("scoring.Score", "model_code", "created_at"))
        structured_scripts[sentences.SCHEMA_NAME] = scripted_verdicts.scripted_verdict
        post_migrate.connect(add_default_rubric, sender=self)
        add_links(SidebarSection.SETUP, Link(_("Rubrics"), "checklist", "admin:scoring_rubric_changelist"))
