"""Lists and edits budgets in the admin, and serves the currency's page."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.admin.base import PageAdmin, RoleAdmin, actor_of
from evalplatform.usage import actions, budgets, registry
from evalplatform.usage.models import Budget, Currency
from evalplatform.usage.money import money_text
from evalplatform.usage.unknown_costs import UnknownCosts


class BudgetForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        codes = [(code, code) for code in registry.countable_models()]
        self.fields["model"].widget = UnfoldAdminSelectWidget(choices=[("", _("All models")), *codes])
        self.fields["user"].empty_label = _("Everyone")  # type: ignore[attr-defined]
        self.fields["limit"].help_text = _("In %(currency)s.") % {"currency": Currency.current()}
        if self.instance.pk:
            self.initial["limit"] = money_text(self.instance.limit)


@admin.register(Budget)
class BudgetAdmin(RoleAdmin):
    view_ability = add_ability = change_ability = delete_ability = Ability.ADMINISTER
    form = BudgetForm
    fields = actions.BUDGET_FIELDS
    list_display = ["name", "spending", "estimates", "resets", "unknown_cost_calls", "stopped_models"]
    list_select_related = ["user"]
    list_before_template = "usage/budget_hint.html"

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        # These are read once for the whole list. A column is given only its row, so each row carries them.
        unknown_costs = UnknownCosts()
        currency = Currency.current()
        listing.result_list = budgets.up_to_date(listing.result_list)
        for budget in listing.result_list:
            budget.unknown_costs = unknown_costs
            budget.currency = currency
        return listing

    @admin.display(description=_("budget"))
    def name(self, budget: Budget) -> str:
        return capfirst(str(budget))

    def _ledger_link(self, budget: Budget, text: Any, **filters: str) -> str:
        """Returns a link to the ledger's rows that the budget now counts."""
        scope = {
            "user": budget.user,
            "model": budget.model,
            "since": budgets.period_of(budget).start.date(),
            **filters,
        }
        query = urlencode({name: value for name, value in scope.items() if value})
        return format_html(
            '<a class="ep-link" href="{}?{}">{}</a>',
            reverse("admin:usage_ledgerentry_changelist"),
            query,
            text,
        )

    @admin.display(description=_("spent"))
    def spending(self, budget: Any) -> str:
        amounts = {
            "spent": money_text(budget.spent),
            "limit": money_text(budget.limit),
            "currency": budget.currency,
        }
        return self._ledger_link(budget, _("%(spent)s of %(limit)s %(currency)s") % amounts)

    @admin.display(description=_("of which estimated"))
    def estimates(self, budget: Budget) -> str:
        return money_text(budget.estimated)

    @admin.display(description=_("starts again"))
    def resets(self, budget: Budget) -> Any:
        return budgets.period_of(budget).end.date()

    @admin.display(description=_("calls of unknown cost"))
    def unknown_cost_calls(self, budget: Any) -> str:
        return self._ledger_link(budget, budget.unknown_costs.unknown_cost_calls(budget), cost="unknown")

    @admin.display(description=_("stopped until they have a price"))
    def stopped_models(self, budget: Any) -> str | None:
        return ", ".join(budget.unknown_costs.unpriced_models(budget)) or None

    def save_model(self, request: HttpRequest, obj: Budget, form: Any, change: bool) -> None:
        actions.save_budget(actor=actor_of(request), budget=obj)

    def delete_model(self, request: HttpRequest, obj: Budget) -> None:
        actions.delete_budget(actor=actor_of(request), budget=obj)


@admin.register(Currency)
class CurrencyPage(PageAdmin):
    view_ability = Ability.ADMINISTER
    bundle = "currency"
