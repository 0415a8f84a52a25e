from rest_framework.routers import SimpleRouter

from evalplatform.usage.api import LedgerViewSet

router = SimpleRouter()
router.register("usage", LedgerViewSet)
urlpatterns = router.urls
