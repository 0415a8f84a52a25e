from datetime import timedelta

import pytest
from django.db.models import F

from evalplatform.core.errors import RateLimited
from evalplatform.core.models import RateHit
from evalplatform.core.ratelimit import spend_allowance
from tests.support.threads import at_once


def test_parallel_requests_never_pass_the_limit(admin):
    def attempt():
        try:
            spend_allowance(admin, "a", limit=3)
        except RateLimited:
            return False
        return True

    assert sum(at_once(8, attempt)) == 3


def test_the_window_slides_and_scopes_and_users_are_apart(admin, user_with):
    spend_allowance(admin, "a", limit=1)
    spend_allowance(admin, "b", limit=1)
    spend_allowance(user_with("engineer"), "a", limit=1)
    RateHit.objects.update(at=F("at") - timedelta(seconds=20))
    with pytest.raises(RateLimited) as caught:
        spend_allowance(admin, "a", limit=1)
    assert 0 < caught.value.extra["retry_after"] <= 40
    RateHit.objects.update(at=F("at") - timedelta(seconds=41))
    spend_allowance(admin, "a", limit=1)
