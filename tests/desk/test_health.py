import re
import shutil

from prometheus_client.parser import text_string_to_metric_families

from stream_topcat.desk.health import METRICS
from stream_topcat.records import Offer, Reason
from stream_topcat.stream.outputs import ReviewTask
from tests.support import wait_until


def metrics(editor):
    families = text_string_to_metric_families(editor.client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_deleted_folder_is_built_again_under_a_running_desk(settings, publisher, sign_in):
    publisher.publish([ReviewTask(Offer("Kettle", None, "shop-a", "1"), Reason.UNSURE)])
    editor, folder = sign_in(), settings.state_dir / "desk"
    folder.rename(gone := settings.state_dir / "gone")
    shutil.rmtree(gone)
    statuses = []

    def answers():
        statuses.append(editor.client.get("/dashboard").status_code)
        return statuses[-1] == 200

    assert editor.client.get("/readyz").status_code == 503
    wait_until(answers)
    assert set(statuses) == {503, 200}
    assert "Kettle" in editor.deal()[1]
    [own] = folder.iterdir()
    assert (own / "sign-ins.json").exists()
    assert not [path for path in (own, *own.glob("cache.*")) if path.stat().st_mode & 0o077]


def test_the_metrics_need_no_sign_in_and_count_the_open_tasks(publisher, sign_in):
    publisher.publish([ReviewTask(Offer("Kettle", None, "shop-a", "1"), Reason.UNSURE)])
    editor = sign_in()
    editor.client.delete_cookie("topcat_editor")
    figures = metrics(editor)
    assert {name for name, *_ in figures} == set(METRICS)
    assert [figures[f"topcat_desk_{name}",] for name in ("ready", "stuck", "open_tasks")] == [1, 0, 1]


def test_the_health_check_fails_while_a_reader_is_behind_and_not_moving(publisher, sign_in, monkeypatch):
    editor = sign_in()
    with monkeypatch.context() as frozen:
        frozen.setattr("stream_topcat.stream.kafka.progress.STUCK_SECONDS", 0.5)
        frozen.setattr("stream_topcat.desk.cache.mirror.TopicMirror.changes", lambda _: {})
        publisher.publish([ReviewTask(Offer("Kettle", None, "shop-a", "1"), Reason.UNSURE)])
        wait_until(lambda: editor.client.get("/healthz").status_code == 503)
        assert "review[0] has not moved" in editor.client.get("/readyz").text
        assert "The desk is not up to date" in editor.page("/history")
        figures = metrics(editor)
        assert [figures[f"topcat_desk_{name}",] for name in ("ready", "stuck", "lag")] == [0, 1, 1]
    wait_until(lambda: editor.client.get("/healthz").status_code == 200)


def test_an_empty_cluster_says_what_to_do_next(sign_in):
    editor = sign_in()
    steps = re.findall(r"stream-topcat (\w+)", editor.page("/next-steps"))
    assert steps == ["import", "run", "send"]
    assert "no answer yet" in editor.page("/ask", title="Kettle")
