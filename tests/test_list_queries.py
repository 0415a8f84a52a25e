from django.contrib import admin as admin_module
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver, resolve, reverse

from evalplatform.sso.actions import admit
from evalplatform.sso.claims import UserClaims
from evalsets.models import EvalSet
from tests.support.bulk_rows import BulkRows
from tests.support.production import Production, count_everything, tool_run
from tests.support.reviewers import ReviewClient
from tests.support.webhooks import happen
from trajectories.tasks import price_some

OF_A_BOARD = ("/agreement/", "/drift/", "/judge-cards/", "/leaderboard/", "/outside-results/")


def plain_lists():
    """Every list that an address without a key shows, so that a new one is counted too."""
    routes = get_resolver().namespace_dict["api"][1].reverse_dict
    names = [name for name in routes if str(name).endswith("-list") and not routes[name][0][0][1]]
    paths = [path for name in names if "get" in resolve(path := reverse(f"api:{name}")).func.actions]
    options = [model._meta for model in admin_module.site._registry]
    return [
        *(path + "?board=support" * path.endswith(OF_A_BOARD) for path in paths),
        *(reverse(f"admin:{one.app_label}_{one.model_name}_changelist") for one in options),
    ]


def add_one_of_each(api, name):
    bodies = {
        "providers": {"name": name, "base_url": "http://127.0.0.1:9/v1"},
        "models": {"code": name, "provider": name, "model": name, "input_price": "1", "output_price": "1"},
        "tokens": {"name": name},
        "webhooks": {"name": name, "format": "json", "url": "http://127.0.0.1:9/"},
        "labs": {"name": name, "model": name},
        "prompts": {
            "name": name,
            "model": name,
            "text": "Answer.",
            "evalset": EvalSet.objects.get(name=name).pk,
        },
    }
    for path, body in bodies.items():
        response = api.post(f"/api/v1/{path}/", body)
        assert response.status_code == 201, (path, response.content)
    labels = f"item,annotator1,annotator2\n{name},pass,fail"
    ReviewClient(api).upload("labels", labels, kind="human")
    happen()
    admit(UserClaims("idp", name, name, "", ["dev"]), {"engineer": ["dev"]})


def queries_for(pages, addresses):
    counts = []
    for address in addresses:
        with CaptureQueriesContext(connection) as queries:
            assert pages.get(address, follow=True).status_code == 200, address
        counts.append(len(queries))
    return counts


def test_no_list_makes_more_queries_for_more_rows(api, pages):
    counts = []
    for name, rows in (("few", 2), ("many", 6)):
        (bulk_rows := BulkRows(rows, name)).fill()
        add_one_of_each(api, name)
        Production(api).send(
            *(tool_run(f"{name}-{row}", "Error: closed", tool=f"{name}{row}") for row in range(rows))
        )
        # Some lists first work off what has just arrived, which is not what is measured here.
        count_everything()
        price_some()
        addresses = [*plain_lists(), *(one for listed in bulk_rows.addresses().values() for one in listed)]
        counts.append(queries_for(pages, addresses))
    assert [row for row in zip(addresses, *counts, strict=True) if not row[2] <= row[1] <= 20] == []
