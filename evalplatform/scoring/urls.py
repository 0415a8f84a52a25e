from rest_framework.routers import SimpleRouter

from evalplatform.scoring.api import RubricViewSet

router = SimpleRouter()
router.register("rubrics", RubricViewSet)
urlpatterns = router.urls
