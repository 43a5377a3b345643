"""Whatever the manual and the deployment files name exists."""

import importlib
import re
import shlex
from urllib.parse import unquote

import click
import pytest
import yaml
from markdown_it import MarkdownIt
from prometheus_client import REGISTRY

from stream_topcat.cli import main
from stream_topcat.settings import Settings
from tests.docs import reference
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
DEPLOYMENT = sorted(p for p in [ROOT / "docker-compose.yml", *ROOT.glob("deploy/**/*")] if p.is_file())
OTHER_VARIABLES = {"config", "maven_url", "test_broker"}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text("utf-8")):
        yield from token.children or [token]


def code(path):
    """The parts of a page that are set as code, or the whole of any other file."""
    if path.suffix != ".md":
        return path.read_text("utf-8")
    parts = (token.content for token in tokens(path) if token.type in ("fence", "code_block", "code_inline"))
    return "\n".join(parts).replace("\\\n", " ")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = unquote(link).partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def unknown_words(arguments):
    """The commands and options among a command line's arguments that do not exist."""
    command = main
    for word in arguments:
        options = {"--help", *(name for p in command.params for name in p.opts + p.secondary_opts)}
        if re.match(r"--\w", word) and word.partition("=")[0] not in options:
            yield word
        elif isinstance(command, click.Group) and re.fullmatch(r"[a-z][a-z-]*", word):
            command = command.get_command(click.Context(command), word)
            if command is None:
                yield word
                return


def test_a_wrong_command_option_or_link_is_noticed():
    assert list(unknown_words(["broker", "--port", "1", "--prot=2"])) == ["--prot=2"]
    assert list(unknown_words(["taxonomy", "graft"])) == ["graft"]
    assert not resolves("docs/operations.md#no-such-heading", ROOT / "README.md")


@each(PAGES + DEPLOYMENT)
def test_every_command_and_option_named_exists(path):
    lines = re.findall(
        r"(?m)(?:^|[\s$]|bin/)stream-topcat ((?:\"[^\"\n]*\"|'[^'\n]*'|[^\"'|;&#\n])*)", code(path)
    )
    assert not [(line, word) for line in lines for word in unknown_words(shlex.split(line))]


@each(PAGES + DEPLOYMENT)
def test_every_setting_named_exists(path):
    variables = re.findall(r"\bTOPCAT_([A-Z0-9]+(?:_[A-Z0-9]+)*)", path.read_text("utf-8"))
    flags = re.findall(r"--set ['\"]?([a-z_]+)[.=]", code(path))
    assert {name.lower() for name in variables + flags} - OTHER_VARIABLES <= set(Settings.model_fields)


@each(PAGES + DEPLOYMENT)
def test_every_metric_named_exists(path):
    importlib.import_module("stream_topcat.stream.replica.metrics")
    server = importlib.import_module("stream_topcat.server.metrics").REGISTRY
    endings = {"counter": ["_total"], "histogram": ["", "_bucket", "_count", "_sum"]}
    served = {
        m.name + ending
        for m in [*REGISTRY.collect(), *server.collect()]
        for ending in endings.get(m.type, [""])
    }
    served |= set(importlib.import_module("stream_topcat.desk.health").METRICS)
    assert set(re.findall(r"\btopcat_[a-z_]*[a-z]\b", code(path))) <= served


@each(PAGES)
def test_every_link_resolves(path):
    links = filter(None, (token.attrs.get("href") or token.attrs.get("src") for token in tokens(path)))
    assert not [link for link in links if "://" not in link and not resolves(link, path)]


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_pages_match_the_code(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == reference.current(name), "run `make docs`"


def test_every_alert_has_its_steps_in_the_manual():
    [group] = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    runbooks = {rule["alert"]: rule["annotations"]["runbook"] for rule in group["rules"] if "alert" in rule}
    assert runbooks == {alert: f"docs/operations.md#{alert.lower()}" for alert in runbooks}
    headings = {name for name in anchors(ROOT / "docs/operations.md") if name.startswith("topcat")}
    assert headings == set(map(str.lower, runbooks))


def test_containers_start_commands_that_exist():
    text = "\n".join(path.read_text() for path in DEPLOYMENT)
    started = re.findall(r"(?m)(?:^CMD|args:|command:) \[\"?([a-z-]+)\"?\]", text)
    assert set(started) == {"run", "desk", "serve"} <= set(reference.subcommands(main))


def test_compose_publishes_ports_on_loopback_only():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    hosts = {port.split(":")[0] for service in services.values() for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}
