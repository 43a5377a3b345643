import pytest
from structlog.testing import capture_logs

from stream_topcat.errors import TopcatError
from stream_topcat.local.process import free_port
from stream_topcat.settings import Settings, load_settings
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.support import service_faults
from tests.support import wait_until


def revealed(settings):
    return {name: value.get_secret_value() for name, value in settings.kafka.items()}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("isolation.level", "read_uncommitted"),
        ("enable.auto.commit", True),
        ("acks", 1),
        ("request.required.acks", 0),
        ("enable.idempotence", "false"),
        ("partitioner", "consistent_random"),
        ("auto.offset.reset", "latest"),
        ("transactional.id", "shared"),
        ("topic.acks", 0),
    ],
)
def test_a_client_setting_that_would_break_a_promise_is_refused_by_name(name, value):
    with pytest.raises(TopcatError, match=f"wrong setting: kafka: .*{name.removeprefix('topic.')}"):
        load_settings(kafka={name: value})


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"audit_rat": 0}, r"audit_rat: there is no such setting \(did you mean audit_rate"),
        ({"sources": {"shop": {"field": {}}}}, "did you mean fields"),
        ({"sources": {"shop": {"products": {"format": "json"}}}}, "a topic with a dot needs quotes"),
    ],
)
def test_an_unknown_setting_comes_with_the_likely_cause(given, advice):
    with pytest.raises(TopcatError, match=advice):
        load_settings(**given)


def test_a_providers_snippet_may_repeat_what_we_need():
    assert revealed(load_settings(kafka={"acks": "all", "enable.idempotence": True})) == {
        "acks": "all",
        "enable.idempotence": "true",
    }


@pytest.mark.parametrize("password", ["1e3", "true", '"quoted"', "[1]", "a_b.c"])
def test_client_settings_merge_from_the_file_and_variables_unchanged(tmp_path, monkeypatch, password):
    file = tmp_path / "topcat.toml"
    file.write_text('[kafka]\nsasl.username = "app"\nsasl.password = "old"\n"linger.ms" = 7\n')
    monkeypatch.setenv("TOPCAT_KAFKA__SASL_PASSWORD", password)
    settings = load_settings(file)
    assert revealed(settings) == {"sasl.username": "app", "sasl.password": password, "linger.ms": "7"}
    assert password not in repr(settings.kafka)


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"topic_prefix": "no spaces."}, "no topic name"),
        ({"review_topic": "topcat.offers"}, "named twice"),
        ({"sources": {"topcat.predictions": {}}}, "named twice"),
        ({"sources": {"shop": {"fields": {"titel": "name"}}}}, "titel"),
        ({"registry_url": "registry:8081"}, "http://"),
    ],
)
def test_a_wrong_setting_is_named(values, fault):
    with pytest.raises(TopcatError, match=fault):
        load_settings(**values)


def test_each_topic_can_have_a_name_of_its_own():
    topics = Settings(topic_prefix="a.", labels_topic="history").topics
    assert topics == ("a.offers", "a.predictions", "a.review", "history", "a.dead-letters")


def test_a_setting_that_librdkafka_does_not_know_is_named():
    with pytest.raises(TopcatError, match=r"wrong setting: kafka: .*sasl\.pasword") as caught:
        clients.admin(
            Settings(bootstrap_servers=f"127.0.0.1:{free_port()}", kafka={"sasl.pasword": "hunter2"})
        )
    assert "hunter2" not in str(caught.value)


def test_a_clients_complaints_go_to_our_log_and_not_to_stderr(capfd):
    with capture_logs() as lines:
        producer = clients.producer(Settings(bootstrap_servers=f"127.0.0.1:{free_port()}"))
        wait_until(lambda: producer.poll(0.05) is not None and any("refused" in x["detail"] for x in lines))
    assert not [line for line in lines if "CONFWARN" in line["detail"]]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("text", ["a, b", '["a", "b"]'])
def test_a_list_in_a_variable_or_a_flag_is_json_or_has_commas(monkeypatch, text):
    assert load_settings(desk_names=text).desk_names == ("a", "b")
    monkeypatch.setenv("TOPCAT_DESK_NAMES", text)
    monkeypatch.setenv("TOPCAT_SOURCES__SHOP__DELETED_VALUES", text)
    for settings in (load_settings(), Settings()):
        assert settings.desk_names == settings.sources["shop"].deleted_values == ("a", "b")


@pytest.mark.parametrize(
    ("mechanism", "named"), [("GSSAPI", "no Kerberos"), ("AWS_MSK_IAM", "IAM"), ("OAUTHBEARER", "IAM")]
)
def test_check_names_a_way_of_signing_in_that_cannot_work(cli, mechanism, named):
    result = cli("check", check=False, kafka={"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism})
    assert (result.exit_code, named in result.output) == (1, True)


def test_event_hubs_is_known_by_its_address():
    [fault] = service_faults(Settings(bootstrap_servers="shop.servicebus.windows.net:9093"))
    assert "Event Hubs is not supported" in fault
    assert not list(service_faults(Settings()))
