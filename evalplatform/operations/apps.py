from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate
from django.utils.translation import gettext_lazy as _


class OperationsConfig(AppConfig):
    name = "evalplatform.operations"
    verbose_name = _("Operations")

    def ready(self) -> None:
        from evalplatform.core.db import connections
        from evalplatform.core.web import fast_routes
        from evalplatform.operations import health, secret, upgrades

        # These are signals, so that Django's own commands run the checks too.
        connection_created.connect(upgrades.check_first_connection)
        pre_migrate.connect(upgrades.prepare_to_migrate, sender=self)
        connections.start_checks.append(secret.check_secret)
        fast_routes.probes[health.PATH] = health.healthz
