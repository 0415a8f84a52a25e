from rest_framework.routers import SimpleRouter

from trajectories.api.redactions import RedactionViewSet
from trajectories.api.trajectories import TrajectoryViewSet

router = SimpleRouter()
router.register("trajectories", TrajectoryViewSet)
router.register("redactions", RedactionViewSet)
urlpatterns = router.urls
