from rest_framework.routers import SimpleRouter

from sessions.api.batches import BatchViewSet
from sessions.api.sessions import SessionViewSet

router = SimpleRouter()
router.register("sessions", SessionViewSet)
router.register("batches", BatchViewSet)
urlpatterns = router.urls
