from rest_framework.routers import SimpleRouter

from evalplatform.gateway import api

router = SimpleRouter()
router.register("providers", api.ProviderViewSet)
router.register("models", api.LanguageModelViewSet)
urlpatterns = router.urls
