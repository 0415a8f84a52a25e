"""Every admin form is carried out once, and refuses to overwrite what its user has not seen."""

import json
from html.parser import HTMLParser

from django.apps import apps

from evalplatform.core.models import ApiToken, User
from tests.support import access_table as table
from tests.support.sample_data import no_network, receiver, sample_data

__all__ = ["no_network", "receiver", "sample_data"]

MODELS = [line.split() for line in table.MODELS.strip().splitlines()[1:]]


class FormValues(HTMLParser):
    """What a browser would send for the page's main form."""

    def __init__(self, response):
        super().__init__()
        self.values, self._is_inside, self._open = {}, False, None
        self.feed(response.content.decode())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._is_inside = given.get("id", "").endswith("_form")
        elif not self._is_inside:
            return
        elif tag in ("select", "textarea"):
            self._open = (tag, given["name"])
        elif tag == "option" and "selected" in given:
            self._add(self._open[1], given["value"])
        elif tag == "input" and "name" in given and (given["type"] != "checkbox" or "checked" in given):
            self._add(given["name"], given.get("value", "on" if given["type"] == "checkbox" else ""))

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self._add(self._open[1], text.removeprefix("\n").replace("\n", "\r\n"))

    def handle_endtag(self, tag):
        if self._open and tag == self._open[0]:
            self._open = None

    def _add(self, name, value):
        self.values.setdefault(name, []).append(value)


def values_of(response):
    return FormValues(response).values


def test_every_add_form_has_a_key_of_its_own(sample_data, pages):
    keys = []
    for model, _row, _view, add, _change, _delete in MODELS:
        values = {} if add == "no-one" else values_of(pages.get(f"/admin/{model}/add/"))
        if values:
            keys += values["_idempotency_key"]
    assert len(set(keys)) == len(keys) > 8


def test_reloading_the_page_of_a_new_token_shows_the_same_token(pages):
    url = "/admin/core/apitoken/add/"
    form = {**values_of(pages.get(url)), "name": "ci"}
    first, second = pages.post(url, form), pages.post(url, form)
    assert b'id="secret"' in first.content
    assert second.content == first.content
    assert ApiToken.objects.count() == 1


def test_every_change_form_saves_on_the_state_seen_and_refuses_another(sample_data, pages):
    tried = 0
    for model, row, _view, _add, change, _delete in MODELS:
        if change in ("no-one", "api"):
            continue
        url = f"/admin/{model}/{sample_data.ids[row]}/change/"
        form = values_of(pages.get(url))
        assert pages.post(url, form).status_code == 302, url

        form = values_of(pages.get(url))
        seen = json.loads(form["_seen"][0])
        can_hold_a_digit = ("name", "code", "username", "limit", "fails_at_or_below", "minutes")
        name = next(name for name in can_hold_a_digit if name in seen)
        stored = apps.get_model(*model.split("/")).objects.filter(pk=sample_data.ids[row])
        stored.update(**{name: "7"})
        assert b"Someone changed this" in pages.post(url, form).content, url
        assert str(stored.values_list(name, flat=True).get()).startswith("7")
        tried += 1
    assert tried >= 5


def test_a_refused_form_comes_back_with_both_peoples_edits(pages):
    user = User.objects.create_user("mei", role="engineer")
    url = f"/admin/core/user/{user.pk}/change/"
    form = {**values_of(pages.get(url)), "email": "mei@example.com"}
    User.objects.filter(pk=user.pk).update(role="reviewer", is_active=False, email="old@example.com")

    refused = pages.post(url, form)
    assert "Someone changed this to “old@example.com”" in refused.content.decode()
    assert pages.post(url, values_of(refused)).status_code == 302
    user.refresh_from_db()
    assert (user.email, user.role, user.is_active) == ("mei@example.com", "reviewer", False)
