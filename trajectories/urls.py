from rest_framework.routers import SimpleRouter

from trajectories.api.redactions import RedactionViewSet
from trajectories.api.trajectories import TrajectoryViewSet
from trajectories.sampling.api import RandomSampleViewSet
from trajectories.scores.api import ScoreScaleViewSet, ScoreViewSet

router = SimpleRouter()
router.register("trajectories", TrajectoryViewSet)
router.register("redactions", RedactionViewSet)
router.register("scores", ScoreViewSet)
router.register("score-scales", ScoreScaleViewSet)
router.register("review-samples", RandomSampleViewSet)
urlpatterns = router.urls
