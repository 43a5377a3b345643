"""The desk behind real nginx, which adds a prefix, drops the port from Host and names the editor."""

import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from stream_topcat.local.process import Child, free_port
from stream_topcat.local.services import fetch
from stream_topcat.records import Action, Offer, Reason
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import ReviewTask
from tests.support import wait_until
from tests.support.desk import Editors, open_browser, press, title_on
from tests.support.wire import events_in, publish

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 404; }}
        location = /up {{ return 200 "up"; }}
        location /topcat/ {{
            auth_basic desk;
            auth_basic_user_file users;
            proxy_pass http://127.0.0.1:{desk_port}{passed_path};
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-User $remote_user;
        }}
    }}
}}
"""
LOGIN = {"username": "editor-1", "password": "for this test"}
TOKEN = "a token for this test"


@pytest.fixture
def behind_nginx(settings, start, tmp_path):
    """Starts a desk with one task, and nginx. Gives the page that a browser gets at the prefix."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert nginx, "install nginx"

    def open_page(passed_path, **desk_settings):
        ensure_topics(settings)
        publish(settings, ReviewTask(Offer("Kettle", None, "shop-a", "1"), Reason.UNSURE))
        ports = {"port": free_port(), "desk_port": free_port()}
        desk = start("desk", desk_port=ports["desk_port"], **desk_settings)
        (tmp_path / "users").write_text("{username}:{{PLAIN}}{password}\n".format(**LOGIN))
        (tmp_path / "nginx.conf").write_text(CONFIG.format(**ports, passed_path=passed_path))
        proxy = Child([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], tmp_path / "nginx.log")
        stack.callback(proxy.stop)
        wait_until(lambda: fetch(ports["port"], "/up"), proxy.last_words, timeout=20)
        wait_until(lambda: fetch(ports["desk_port"], "/readyz"), desk.last_words, timeout=240)
        editors = Editors(stack.enter_context(open_browser()), f"http://127.0.0.1:{ports['port']}/topcat")
        return stack.enter_context(editors).open(http_credentials=LOGIN)

    with ExitStack() as stack:
        yield open_page


def decide_and_visit_every_page(page, settings, editor):
    expect(title_on(page)).to_have_text("Kettle")
    press(page, "n")
    expect(page.locator("#decisions")).to_have_text("1")
    [action] = events_in(settings)
    assert (type(action), action.editor, len(action.labels)) == (Action, editor, 1)
    for name in page.locator(".top nav a").all_inner_texts():
        with page.expect_navigation():
            page.get_by_role("link", name=name, exact=True).click()
        expect(page).to_have_title(f"{name} · TopCat desk")
        expect(page.locator(".top")).to_have_css("display", "flex")
    page.goto("taxonomy?path=Gone")
    expect(page).to_have_url(re.compile(r":\d+/topcat/taxonomy$"))


@pytest.mark.parametrize(
    ("passed_path", "prefix"), [("/", ""), ("", "/topcat")], ids=["stripped", "passed on"]
)
def test_the_proxy_names_the_editor_under_a_prefix(behind_nginx, settings, passed_path, prefix):
    page = behind_nginx(passed_path, desk_identity_header="X-Forwarded-User", desk_path_prefix=prefix)
    decide_and_visit_every_page(page, settings, "editor-1")


def test_signing_in_and_out_works_under_a_prefix(behind_nginx, settings):
    page = behind_nginx("/", desk_token=TOKEN)
    page.get_by_label("Your name").fill("editor-2")
    page.get_by_label("The desk's token").fill(TOKEN)
    page.keyboard.press("Enter")
    decide_and_visit_every_page(page, settings, "editor-2")
    assert [cookie["path"] for cookie in page.context.cookies()] == ["/topcat"]
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(re.compile("/topcat/sign-in$"))
    assert page.context.cookies() == []
