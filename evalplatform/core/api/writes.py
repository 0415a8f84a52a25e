"""Gives every writing route an `Idempotency-Key` header, and a check of the state that was `expected`."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from django.http import QueryDict
from django.http.response import HttpResponseBase
from django.utils.translation import gettext as _
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request, override_method
from rest_framework.response import Response
from rest_framework.views import APIView

from evalplatform.core.api.renderers import AnyTextRenderer
from evalplatform.core.api.validation import refuse_unknown_names
from evalplatform.core.errors import Refusal
from evalplatform.core.web import idempotency
from evalplatform.core.web.stale import checking_at_the_end, one_change_at_a_time, refuse_if_changed

Handler = Callable[[], HttpResponseBase]


# The class has no docstring, since the API reference would show it for every route that has none.
class GuardedWrites(APIView):
    calls_out: tuple[str, ...] = ()
    """A view lists here its actions that wait on another server. No transaction stays open around them."""
    prepares_first: tuple[str, ...] = ()
    """These actions may be large. `expected` is compared first, and again in their `final_transaction`."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Wraps the handler, which the REST framework looks up just after it has checked the user here."""
        super().initial(request, *args, **kwargs)
        method = str(request.method).lower()
        if request.method in SAFE_METHODS or not hasattr(self, method):
            return
        handle: Handler = partial(getattr(self, method), request, *args, **kwargs)

        key = request.headers.get(idempotency.HEADER) if method == "post" else None
        # The body is copied first, because `expected` is about to be taken out of it.
        body = _copy_of_body(request) if key else None
        if self._has_expected():
            expected = self._body().pop("expected")
            handle = partial(self._handle_if_unchanged, expected, handle)
        if key:
            handle_and_render = partial(self._handle_and_render, handle)
            handle = partial(idempotency.handle_once, request, key, body, handle_and_render)
        # A view is made for one request, so this replaces the handler of this request alone.
        setattr(self, method, lambda *args, **kwargs: handle())

    @classmethod
    def takes_expected(cls, method: str, is_detail: bool) -> bool:
        """A route takes `expected` if it changes something that can be read."""
        if method == "POST":
            return is_detail and hasattr(cls, "retrieve")
        return method not in SAFE_METHODS

    def current_state(self) -> Any:
        """Returns what GET gives at this address or, for an action, at the address of its resource."""
        is_readable_here = self.request.method != "POST" and hasattr(self, "get")
        with override_method(self, self.request, "GET") as request:
            if is_readable_here:
                return self.get(request, **self.kwargs).data  # type: ignore[attr-defined]
            return self.retrieve(request, **self._resource_address()).data  # type: ignore[attr-defined]

    def _resource_address(self) -> dict[str, str]:
        """Returns the parts of the address up to the resource's own key, without those of an action."""
        own_key = getattr(self, "lookup_url_kwarg", None) or getattr(self, "lookup_field", "pk")
        address = {}
        for name, value in self.kwargs.items():
            address[name] = value
            if name == own_key:
                break
        return address

    def _body(self) -> dict[str, Any]:
        return cast(dict[str, Any], self.request.data)

    def _has_expected(self) -> bool:
        request = self.request
        is_json = request.content_type.startswith("application/json")
        if not is_json or "expected" not in request.data:
            return False
        is_detail = bool(getattr(self, "detail", False))
        if not self.takes_expected(str(request.method), is_detail):
            raise Refusal(_("This route has no state to compare with “expected”."), field="expected")
        return True

    def _handle_if_unchanged(self, expected: Any, handle: Handler) -> HttpResponseBase:
        if not isinstance(expected, dict):
            raise Refusal(_("“expected” must be an object of fields and their values."), field="expected")
        if getattr(self, "action", None) in self.calls_out:
            self._check_expected(expected)
            return handle()
        if getattr(self, "action", None) in self.prepares_first:
            self._check_expected(expected)
            with checking_at_the_end(partial(self._check_expected, expected)):
                return handle()
        with one_change_at_a_time():
            self._check_expected(expected)
            return handle()

    def _check_expected(self, expected: dict[str, Any]) -> None:
        # The client saw the state as JSON, so it is compared as JSON.
        current = json.loads(
            AnyTextRenderer().render(self.current_state(), None, self.get_renderer_context())
        )
        refuse_unknown_names(expected, current)
        wanted = self._body() if self.request.method in ("PATCH", "PUT") else {}
        refuse_if_changed(expected=expected, current=current, wanted=wanted)

    def _handle_and_render(self, handle: Handler) -> HttpResponseBase:
        """Renders the response early, so that its bytes can be stored for a repeat of the request."""
        response = handle()
        if isinstance(response, Response):
            self.finalize_response(self.request, response).render()
        return response


def _copy_of_body(request: Request) -> object:
    if isinstance(request.data, QueryDict):
        return list(request.POST.lists())
    return dict(request.data)
