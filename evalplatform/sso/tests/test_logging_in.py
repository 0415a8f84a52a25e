import re
import socket
from dataclasses import replace
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone
from joserfc.jwk import RSAKey
from rest_framework.test import APIClient

from evalplatform.config import SingleSignOn
from evalplatform.core.accounts.roles import Ability, SystemActor
from evalplatform.core.accounts.tokens import require_token
from evalplatform.core.actions.tokens import issue_token
from evalplatform.core.errors import NotAuthenticated
from evalplatform.core.management.base import SHELL_USER
from evalplatform.core.models import AuditEntry, User
from evalplatform.sso import actions
from evalplatform.sso.claims import UserClaims
from evalplatform.sso.models import Identity
from tests.support.identity_provider import SECRET, IdentityProvider
from tests.support.threads import at_once

GROUPS = {"admin": ("root",), "engineer": ("dev", "算法"), "operator": ("ops",), "reviewer": ("qa",)}
DISCOVERY = "/.well-known/openid-configuration"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with IdentityProvider(tmp_path_factory.mktemp("idp"), "http://testserver/sso/callback/") as provider:
        yield provider


@pytest.fixture
def idp(running, settings, db):
    running.reset()
    running.set_account("u1", preferred_username="mei", email="mei@example.com", groups=["staff", "dev"])
    settings.SINGLE_SIGN_ON = SingleSignOn(running.issuer, "evalplatform", GROUPS, SECRET, name="Acme")
    return running


@pytest.fixture
def configure(idp, settings):
    return lambda **changes: setattr(settings, "SINGLE_SIGN_ON", replace(settings.SINGLE_SIGN_ON, **changes))


def callback(client, idp, start="/sso/login/", **answer):
    return idp.visit(client.get(start)["Location"], **(answer or {"account": "u1"}))


def log_in(client, idp, **options):
    return client.get(callback(client, idp, **options))


def username_of(client):
    return client.get("/api/v1/me/").json().get("username")


def assert_refused(response, status, words):
    assert (response.status_code, username_of(response.client)) == (status, None)
    assert words in response.text


def test_the_login_page_leads_through_the_provider_and_back_to_the_page_that_was_wanted(client, idp):
    page = client.get("/admin/core/apitoken/?q=a", follow=True).text
    assert "Continue with Acme" in page
    assert 'name="password"' in page
    response = log_in(client, idp, start=re.search(r'href="(/sso/login/[^"]*)"', page)[1])
    assert (response["Location"], username_of(client)) == ("/admin/core/apitoken/?q=a", "mei")
    user = User.objects.get()
    assert (user.role, user.email, user.has_usable_password()) == ("engineer", "mei@example.com", False)
    assert client.session.get_expiry_age() == pytest.approx(12 * 3600, abs=600)
    trail = AuditEntry.objects.order_by("pk").values_list("action", flat=True)
    assert list(trail) == ["user.add", "sso.accept", "login"]


@pytest.mark.parametrize("wanted", ["//example.com/", "https://example.com/", "/\\example.com", "/admin/"])
def test_a_login_ends_on_a_page_of_ours_that_any_role_may_open(client, idp, wanted):
    assert log_in(client, idp, start=f"/sso/login/?next={wanted}")["Location"] == "/"


def test_each_login_sets_the_role_from_the_highest_group(client, idp):
    roles = []
    for groups in (["qa", "root"], ["算法", "qa"], "ops", ["qa", "Root"]):
        idp.set_account("u1", preferred_username=f"renamed{len(roles)}", groups=groups)
        log_in(client, idp)
        roles.append(User.objects.get(username="renamed0").role)
    assert (roles, User.objects.count()) == (["admin", "engineer", "operator", "reviewer"], 1)
    assert AuditEntry.objects.filter(action="user.change", detail__role__from="admin").count() == 1


@pytest.mark.parametrize("place", ["id_token", "userinfo"])
def test_groups_are_found_in_either_place_and_in_a_nested_claim(client, idp, configure, place):
    idp.send_claims_in(place)
    idp.set_account("u1", preferred_username="mei", groups=["root"], realm_access={"roles": ["ops"]})
    configure(groups_claim="realm_access.roles")
    log_in(client, idp)
    assert list(User.objects.values_list("username", "role")) == [("mei", "operator")]


def test_a_client_without_a_secret_logs_in(client, idp, configure):
    configure(client_id="public", client_secret="")
    log_in(client, idp)
    assert username_of(client) == "mei"


@pytest.mark.parametrize(
    ("claims", "words"),
    [({"groups": ["sales", "\x00"]}, "mei is in no group that has a role"), ({}, "named no groups for mei")],
)
def test_without_a_mapped_group_no_account_is_made(client, idp, claims, words):
    idp.set_account("u1", preferred_username="mei", **claims)
    assert_refused(log_in(client, idp), 403, words)
    assert not User.objects.exists()
    assert AuditEntry.objects.get().detail["groups"] == (["sales", "␀"] if claims else [])


def test_leaving_every_group_stops_sessions_and_tokens_until_one_is_joined(client, idp):
    log_in(client, idp)
    untouched = Client()
    log_in(untouched, idp)
    api, _header = client_with_token(User.objects.get())
    idp.set_account("u1", groups=[])
    assert_refused(log_in(Client(), idp), 403, "in no group that has a role")
    assert (username_of(client), username_of(api)) == (None, None)
    idp.set_account("u1", groups=["ops"])
    log_in(client, idp)
    assert (username_of(client), username_of(api), username_of(untouched)) == ("mei", "mei", None)


def client_with_token(user):
    secret = issue_token(actor=SystemActor.SHELL, user=user)[1]
    return APIClient(headers={"Authorization": f"Bearer {secret}"}), f"Bearer {secret}"


def test_tokens_lapse_30_days_after_the_last_sign_in_until_the_next(client, idp, api, pages):
    log_in(Client(), idp)
    own_api, header = client_with_token(User.objects.get(username="mei"))
    User.objects.update(last_login=timezone.now() - timedelta(days=29, hours=23))
    assert username_of(own_api) == "mei"
    require_token(header, Ability.STAFF)
    assert "unless its user signs in again" in pages.get("/admin/core/apitoken/").text

    User.objects.update(last_login=timezone.now() - timedelta(days=30))
    refused = own_api.get("/api/v1/me/")
    assert (refused.status_code, "not signed in for 30 days" in refused.json()["detail"]) == (401, True)
    with pytest.raises(NotAuthenticated, match="lapsed"):
        require_token(header, Ability.STAFF)
    assert "Lapsed, until" in pages.get("/admin/core/apitoken/").text
    lapsing = [token["user"] for token in api.get("/api/v1/tokens/").json()["results"] if token["lapses_at"]]
    assert lapsing == ["mei"]

    log_in(Client(), idp)
    assert username_of(own_api) == "mei"


def test_nobody_can_give_the_account_a_password(idp, api, pages):
    log_in(Client(), idp)
    user = User.objects.get(username="mei")
    password = "correct horse 43"
    refused = api.patch(f"/api/v1/users/{user.pk}/", {"password": password})
    assert (refused.status_code, "cannot have a password" in refused.json()["detail"]) == (400, True)
    form = {"password1": password, "password2": password, "usable_password": "true"}
    page = pages.post(f"/admin/core/user/{user.pk}/password/", form, follow=True)
    assert "this account signs in at the identity provider" in page.text
    user.refresh_from_db()
    assert not user.has_usable_password()


def test_the_upgrade_removes_a_password_that_such_an_account_was_given(user_with):
    local, remote = user_with("admin"), user_with("engineer")
    Identity.objects.create(user=remote, issuer="https://id.example.com", subject="1")
    import_module("evalplatform.sso.migrations.0002_accounts_have_no_password").mark_accounts(apps, None)
    states = {user: (user.uses_single_sign_on, user.has_usable_password()) for user in User.objects.all()}
    assert states == {local: (False, True), remote: (True, False)}


@pytest.mark.parametrize(
    "claims",
    [
        {
            "_claim_names": {"groups": "src1"},
            "_claim_sources": {"src1": {"endpoint": "http://127.0.0.1/getMemberObjects"}},
        },
        {"hasgroups": True},
    ],
)
def test_groups_left_out_for_their_number_deactivate_nobody(client, idp, claims):
    log_in(client, idp)
    own_api, _header = client_with_token(User.objects.get())
    before = User.objects.values().get()
    idp.set_account("u1", preferred_username="mei", **claims)
    assert_refused(log_in(Client(), idp), 403, "mei is in too many groups")
    assert (User.objects.values().get(), username_of(client), username_of(own_api)) == (before, "mei", "mei")


@pytest.mark.parametrize("has_lapsed", [False, True])
def test_no_group_undoes_an_admins_deactivation(idp, api, pages, has_lapsed):
    log_in(Client(), idp)
    if has_lapsed:
        idp.set_account("u1", groups=[])
        log_in(Client(), idp)
        assert "In no group that has a role" in pages.get("/admin/sso/identity/").text
    api.patch(f"/api/v1/users/{User.objects.get(username='mei').pk}/", {"is_active": False})
    for groups in ([], ["root"]):
        idp.set_account("u1", preferred_username="renamed", groups=groups)
        assert_refused(log_in(Client(), idp), 403, "The account of mei is deactivated")
    assert "Deactivated by an admin" in pages.get("/admin/sso/identity/").text


def test_a_matching_name_or_address_takes_over_no_account(idp, api, admin):
    User.objects.filter(pk=admin.pk).update(email="boss@example.com")
    before, names = User.objects.values().get(), []
    for subject, name in enumerate(["admin", "ADMIN", "ａｄｍｉｎ", SHELL_USER]):
        idp.set_account(str(subject), preferred_username=name, email="boss@example.com", groups=["ops"])
        log_in(client := Client(), idp, account=str(subject))
        names.append(username_of(client))
    assert names == ["admin-2", "ADMIN-3", "admin-4", f"{SHELL_USER}-2"]
    assert User.objects.values().get(pk=admin.pk) == before
    assert [identity["user"] for identity in api.get("/api/v1/identities/").json()["results"]] == names[::-1]
    client.post("/admin/login/", {"username": "admin", "password": "correct horse 42"})
    assert username_of(client) == "admin"


def test_a_subject_is_one_person_only_at_its_own_provider(db):
    users = [actions.admit(UserClaims(issuer, "1", "mei", "", ["dev"]), GROUPS) for issuer in "aba"]
    assert [user.username for user in users] == ["mei", "mei-2", "mei"]


def test_first_logins_at_once_make_one_account_for_each_person(transactional_db):
    subjects = list("aabbcc")
    at_once(6, lambda: actions.admit(UserClaims("idp", subjects.pop(), "mei", "", ["dev"]), GROUPS))
    assert list(User.objects.values_list("username", flat=True)) == ["mei", "mei-2", "mei-3"]


def test_denied_consent_is_reported(client, idp):
    assert_refused(log_in(client, idp, deny=1), 403, "cancelled or denied at the identity provider")


def test_a_return_is_taken_once_and_only_from_the_browser_that_began(client, idp):
    first, second = callback(client, idp), callback(client, idp)
    words = "expired, or began in another browser"
    assert_refused(Client().get(first), 400, words)
    for wrong in (first.replace("state=", "state=x"), "/sso/callback/", "/sso/callback/?error=Call+us"):
        assert_refused(client.get(wrong), 400, words)
    assert [client.get(url).status_code for url in (first, first, second)] == [302, 400, 302]


def test_a_token_made_for_another_attempt_is_refused(client, idp):
    address = client.get("/sso/login/")["Location"].replace("nonce=", "nonce=x")
    assert_refused(client.get(idp.visit(address, account="u1")), 502, "nonce")


def test_a_token_that_the_providers_keys_did_not_sign_is_refused(client, idp):
    idp.answer("/jwks", 200, {"keys": [{**RSAKey.generate_key().as_dict(private=False), "kid": "only"}]})
    assert_refused(log_in(client, idp), 502, "bad_signature")


def test_a_wrong_client_secret_is_named(client, idp, configure):
    configure(client_secret="wrong")
    assert_refused(log_in(client, idp), 502, "invalid_client")
    assert AuditEntry.objects.get().action == "sso.fail"


@pytest.mark.parametrize(
    ("path", "status", "body", "words"),
    [
        (DISCOVERY, 503, {}, "cannot be reached"),
        (DISCOVERY, 404, {}, "404"),
        (DISCOVERY, 200, [], "cannot be used"),
        (DISCOVERY, 200, {"issuer": "http://127.0.0.1"}, "does not match"),
        ("/token", 500, {}, "cannot be reached"),
        ("/token", 200, {"access_token": "a", "userinfo": {"iss": "a", "sub": "u1"}}, "no ID token"),
        ("/token", 200, {"access_token": "a", "id_token": "<b>"}, "cannot be used"),
        ("/jwks", 200, {}, "cannot be used"),
        ("/me", 200, {"sub": "u2", "groups": ["root"]}, "does not match"),
    ],
)
def test_a_provider_that_breaks_during_a_login_is_reported(client, idp, path, status, body, words):
    idp.send_claims_in("userinfo")
    address = callback(client, idp)
    idp.answer(path, status, body)
    assert_refused(client.get(address), 502, words)
    assert not User.objects.exists()


@pytest.mark.parametrize("hangs", [False, True])
def test_local_accounts_work_while_the_provider_is_down(client, configure, admin, monkeypatch, hangs):
    monkeypatch.setattr("evalplatform.sso.provider.TIMEOUT_SECONDS", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if hangs:
            port.listen()
        configure(issuer=f"http://127.0.0.1:{port.getsockname()[1]}")
        assert_refused(client.get("/sso/login/"), 502, "cannot be reached. Try again, or use a local account")
        client.post("/admin/login/", {"username": "admin", "password": "correct horse 42"})
    assert username_of(client) == "admin"


def test_it_is_not_offered_until_it_is_set_up(client, db):
    assert "/sso/" not in client.get("/admin/login/").text
    for path in ("/sso/login/", "/sso/callback/"):
        assert_refused(client.get(path), 404, "not set up")
