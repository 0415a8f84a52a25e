from rest_framework.routers import SimpleRouter

from evalplatform.core.api import views

router = SimpleRouter()
router.register("users", views.UserViewSet)
router.register("tokens", views.TokenViewSet)
router.register("audit", views.AuditViewSet)
urlpatterns = router.urls
