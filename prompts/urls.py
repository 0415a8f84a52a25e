from django.urls import path
from rest_framework.routers import SimpleRouter

from prompts.api.alarms import AlarmViewSet, CorrectionViewSet
from prompts.api.previews import PreviewViewSet
from prompts.api.prompts import CheckView, PromptViewSet, ReportView
from prompts.api.versions import VersionViewSet

router = SimpleRouter()
router.register("prompts", PromptViewSet)
router.register(r"prompts/(?P<name>[^/]+)/versions", VersionViewSet, "version")
router.register("previews", PreviewViewSet)
router.register("alarms", AlarmViewSet)
router.register("corrections", CorrectionViewSet)
urlpatterns = [
    *router.urls,
    path("prompt-checks/", CheckView.as_view()),
    path("release-report/", ReportView.as_view()),
]
