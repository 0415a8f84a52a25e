from django.urls import path
from rest_framework.routers import SimpleRouter

from monitoring.api.alerts import AlertViewSet, ThresholdViewSet
from monitoring.api.monitors import MonitorViewSet
from monitoring.api.overview import OverviewView
from monitoring.api.problems import ProblemViewSet
from monitoring.api.production import ProductionView

router = SimpleRouter()
router.register("alerts", AlertViewSet)
router.register("thresholds", ThresholdViewSet)
router.register("monitors", MonitorViewSet)
router.register("problems", ProblemViewSet)
urlpatterns = [
    *router.urls,
    path("overview/", OverviewView.as_view()),
    path("production/", ProductionView.as_view()),
]
