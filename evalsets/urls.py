from rest_framework.routers import SimpleRouter

from evalsets.api.cases import CaseViewSet
from evalsets.api.from_trajectories import TrajectoryCasesViewSet
from evalsets.api.runs import RunViewSet
from evalsets.api.sets import EvalSetViewSet

router = SimpleRouter()
router.register("evalsets", EvalSetViewSet)
router.register("cases", CaseViewSet)
router.register("cases/from-trajectories", TrajectoryCasesViewSet, basename="trajectory-cases")
router.register("runs", RunViewSet)
urlpatterns = router.urls
