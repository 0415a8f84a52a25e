from rest_framework.routers import SimpleRouter

from trajectories.api.trajectories import TrajectoryViewSet

router = SimpleRouter()
router.register("trajectories", TrajectoryViewSet)
urlpatterns = router.urls
