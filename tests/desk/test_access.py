import pytest
from werkzeug import Request, Response
from werkzeug.exceptions import Forbidden

from stream_topcat.desk.web.access import Access
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.settings.desk import DeskSettings
from tests.support import run_cli

TOKEN = "a token for these tests"


@pytest.fixture
def access(tmp_path):
    return lambda **settings: Access(DeskSettings(**settings), tmp_path / "sign-ins.json")


def request(method="GET", peer="127.0.0.1", data=None, **headers):
    headers = {"Host": "localhost:8400"} | {name.replace("_", "-"): v for name, v in headers.items()}
    return Request.from_values(method=method, headers=headers, data=data, environ_base={"REMOTE_ADDR": peer})


def cookie(guard, **form):
    response = Response()
    guard.sign_in(request("POST", data=form, Origin="http://localhost:8400"), response)
    return response.headers["Set-Cookie"].partition(";")[0]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "desk.example"])
def test_an_open_address_needs_a_token_or_an_identity_header(access, host):
    with pytest.raises(TopcatError, match="TOPCAT_DESK_TOKEN"):
        access(desk_host=host)
    assert access(desk_host=host, desk_token=TOKEN).has_sign_in
    assert not access(desk_host=host, desk_identity_header="X-User").has_sign_in


@pytest.mark.parametrize("token", ["", "short"])
def test_the_command_refuses_an_open_address_with_an_empty_or_short_token(token, broker):
    variables = {"TOPCAT_DESK_TOKEN": token, "TOPCAT_BOOTSTRAP_SERVERS": broker}
    result = run_cli("desk", "--desk-host", "0.0.0.0", env=variables, check=False)
    assert result.exit_code == 1
    assert "TOPCAT_DESK_TOKEN" in result.output


def test_only_loopback_and_listed_names_are_served(access):
    guard = access(desk_names=["Desk.Example"])
    for host in ["localhost:9", "127.0.0.1:8400", "[::1]:8400", "desk.example"]:
        guard.check(request(Host=host))
    for host in ["other.example", "localhost.other.example", "192.0.2.7", "[", ""]:
        with pytest.raises(Forbidden, match="TOPCAT_DESK_NAMES"):
            guard.check(request(Host=host))


def test_a_write_must_come_from_the_desks_own_origin(access):
    guard = access(desk_names=["desk.example"])
    for origin in ["http://localhost:8400", "https://desk.example"]:
        guard.check(request("POST", Origin=origin))
    for headers in [{}, {"Origin": "null"}, {"Origin": "http://localhost:9"}, {"Origin": "http://a.example"}]:
        with pytest.raises(Forbidden, match="own pages"):
            guard.check(request("POST", **headers))


def test_signing_in_needs_the_token_and_lasts_until_it_changes(access):
    guard = access(desk_token=TOKEN)
    with pytest.raises(Refused, match="token"):
        cookie(guard, name="editor-1", token="wröng")
    signed = request(Cookie=cookie(guard, name="  editor-1 ", token=TOKEN))
    assert guard.editor(signed) == "editor-1"
    assert access(desk_token=TOKEN + "!").editor(signed) is None
    assert access(desk_token=TOKEN).editor(signed) == "editor-1"


def test_by_default_the_desk_makes_a_token_and_keeps_it_from_other_accounts(access, tmp_path):
    guard = access()
    with pytest.raises(Refused, match="token"):
        cookie(guard, name="editor-1")
    signed = cookie(guard, name="editor-1", token=guard.sign_ins.token)
    assert access().editor(request(Cookie=signed)) == "editor-1"
    [stored] = tmp_path.iterdir()
    assert stored.stat().st_mode & 0o077 == 0
    assert signed.partition("=")[2] not in stored.read_text()


def test_signing_out_ends_every_copy_of_the_cookie_for_good(access):
    guard = access(desk_token=TOKEN)
    left, stays = (request(Cookie=cookie(guard, name="editor-1", token=TOKEN)) for _ in range(2))
    guard.sign_out(left, Response())
    for desk in (guard, access(desk_token=TOKEN)):
        assert (desk.editor(left), desk.editor(stays)) == (None, "editor-1")


@pytest.mark.parametrize("host", ["desk.example", "desk.example:8080", "127.0.0.1:8400"])
def test_a_write_is_accepted_whatever_a_proxy_makes_of_the_host(access, host):
    guard, sent = access(desk_names=["desk.example"]), {"Host": host, "Origin": "http://desk.example:8080"}
    guard.check(request("POST", **sent))
    with pytest.raises(Forbidden, match="own pages"):
        guard.check(request("POST", **sent, Sec_Fetch_Site="same-site"))


def test_an_identity_header_counts_only_from_a_trusted_proxy(access):
    guard = access(desk_identity_header="X-User", desk_trusted_proxies=["192.0.2.0/28"])
    assert (
        guard.editor(request(peer="192.0.2.7", X_User="éditeur-1".encode().decode("latin-1"))) == "éditeur-1"
    )
    for stranger in [request(peer="192.0.2.99", X_User="editor-1"), request(peer="192.0.2.7")]:
        with pytest.raises(Forbidden, match="proxy"):
            guard.editor(stranger)
