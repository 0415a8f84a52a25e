from django.urls import path
from rest_framework.routers import SimpleRouter

from evalplatform.usage import api

router = SimpleRouter()
router.register("usage", api.LedgerViewSet)
router.register("budgets", api.BudgetViewSet)
urlpatterns = [*router.urls, path("currency/", api.CurrencyView.as_view())]
