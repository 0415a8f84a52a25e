"""Gathers the routes. An app's `urls.py` stands under /api/v1/, and its `root_urls.py` at the root."""

from importlib.util import find_spec

from csp.constants import SELF
from csp.decorators import csp_replace
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import URLResolver, include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from evalplatform.core import views
from evalplatform.core.api.errors import unknown_route


def routes_in(module: str) -> list[URLResolver]:
    """Returns the routes of each of our apps that has a module of this name."""
    names = [f"{app}.{module}" for app in settings.PRODUCT_APPS]
    return [path("", include(name)) for name in names if find_spec(name)]


# The API reference does not use the admin theme, so it gets a stricter policy.
without_eval = csp_replace({"script-src": [SELF]})

handler500 = "evalplatform.core.web.middleware.server_error"

urlpatterns = [
    path("", views.landing, name="landing"),
    path("setup/<str:secret>/", views.first_admin, name="first_admin"),
    path("password/", views.change_password, name="change_password"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("api/v1/", include((routes_in("urls"), "api"))),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/v1/docs/", without_eval(SpectacularSwaggerSplitView.as_view()), name="api_docs"),
    *routes_in("root_urls"),
    re_path(r"^api/", unknown_route),
]
