from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

from app.domain.cron import slots
from app.domain.errors import InputError
from app.settings import load_settings, parse_config

MODEL = """
[[models]]
id = "acme"
protocol = "openai-chat"
base_url = "http://127.0.0.1:8080/v1/"
model = "acme-1"
"""


def parse(text):
    return parse_config(text, Path("observatory.toml"))


def test_an_empty_or_absent_file_tracks_nothing(home):
    assert parse("").models == load_settings().config.models == ()


def test_a_file_saved_on_windows_reads_the_same(home):
    (home / "observatory.toml").write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    assert load_settings().config == parse(MODEL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "samples = 0", r"number 1 \('acme'\), samples: .* greater than or equal to 1"),
        (MODEL + "samples = true", "samples: .*integer"),
        (MODEL + "sampels = 2", "sampels: unknown key here; did you mean 'samples'"),
        (MODEL + "samples = ", "not valid TOML.*(line 7|end of document)"),
        (MODEL + 'schedule = "daily"', "schedule: a schedule has five fields"),
        (MODEL + 'schedule = "61 3 * * *"', "schedule: .*61"),
        (MODEL + 'schedule = "0 3 31 2 *"', "schedule: .*never"),
        (MODEL + "temperature = [1, 1.0]", "temperature: lists a value twice"),
        (MODEL + "extra_body.a = " + "[" * 5000 + "]" * 5000, "nested more than 32 deep"),
        (MODEL + "extra_body" + ".a" * 300 + " = 1", "nested more than 32 deep"),
        (MODEL + "samples = " + "9" * 5000, "number is too long"),
        ("[defaults]\nsampels = 2", "defaults, sampels: unknown key here; did you mean 'samples'"),
        ("[defaults]\nsamples = 0", "defaults, samples: Input should be greater"),
        ("[defaults]\nid = 'a'", "each model needs its own id"),
        ("[[defaults]]\nsamples = 2", "in single brackets"),
        (MODEL.replace('"acme"', '"my model"'), "id: must start with an ASCII letter.*`name`"),
        (MODEL + MODEL, "2 models have the id 'acme'"),
        (MODEL.replace("[[models]]", "[models]"), "double brackets"),
        (MODEL.replace("openai-chat", "chat"), "protocol: .*'openai-chat'"),
        (MODEL.replace("base_url", "#"), "base_url is required"),
        ("[site]\npublic_url = 'example.org'", "site, public_url: must be an http"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_mistake_gives_the_file_the_place_and_the_cause(text, message):
    with pytest.raises(InputError, match=rf"^observatory\.toml: .*{message}") as refused:
        parse(text)
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize(
    "text",
    [
        MODEL + 'api_key_env = "sk-s3cret"',
        MODEL + 'api_key_env = "gsk_s3cretAbCdEfGhIjKlMnOpQrStUvWx0123456789"',
        MODEL + 'api_key = "s3cret"',
        MODEL.replace("/v1/", "/v1?key=s3cret"),
        MODEL.replace("//", "//me:s3cret@"),
    ],
)
def test_a_pasted_key_is_refused_and_not_repeated(text):
    with pytest.raises(InputError) as refused:
        parse(text)
    assert "s3cret" not in str(refused.value)


def test_a_series_is_defined_by_what_can_alter_a_reply():
    def identity(extra=""):
        return [target.identity() for target in parse(MODEL + extra).models[0].targets()]

    plain = {"protocol": "openai-chat", "base_url": "http://127.0.0.1:8080/v1", "model": "acme-1"}
    assert identity() == [plain | {"max_tokens": 16_000}]
    assert identity('samples = 9\napi_key_env = "KEY"\nconcurrency = 1') == identity()
    assert [found["temperature"] for found in identity("temperature = [0, 1]")] == [0, 1]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        # 1 March 2026 is a Sunday.
        ("* * 0", [1, 8]),
        ("* * 7", [1, 8]),
        ("* * 1-5", [2, 3, 4, 5, 6, 9, 10]),
        ("* * FRI-SUN", [1, 6, 7, 8]),
        ("* * */3", [1, 4, 7, 8]),
        ("4 * mon", [2, 4, 9]),
        ("* * sat-mon", [1, 2, 7, 8, 9]),
        ("* * 1/2", [2, 4, 6, 9]),
    ],
)
def test_days_mean_what_they_mean_to_cron(days, expected):
    times = islice(slots(f"0 3 {days}", datetime(2026, 3, 1, tzinfo=UTC)), 10)
    assert [t.day for t in times if t.month == 3 and t.day <= 10] == expected


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 3 1 jan-dec/3 *", ["04-01 03", "07-01 03", "10-01 03"]),
        ("0 */24 * * *", ["03-02 00", "03-03 00", "03-04 00"]),
        ("0 3 last * *", ["03-31 03", "04-30 03", "05-31 03"]),
    ],
)
def test_steps_and_the_last_day_of_a_month(schedule, expected):
    [model] = parse(MODEL + f'schedule = "{schedule}"').models
    times = islice(slots(model.schedule, datetime(2026, 3, 1, tzinfo=UTC)), 3)
    assert [f"{t:%m-%d %H}" for t in times] == expected


def test_a_local_model_keeps_a_cap_that_a_cpu_can_reach():
    local = MODEL.replace("openai-chat", "Local")
    assert parse(local).models[0].max_tokens == 2048
    assert parse(local + "max_tokens = 9").models[0].max_tokens == 9


def test_a_model_takes_the_defaults_that_it_lacks_and_its_protocol_has_a_use_for():
    text = """
    models = [
        {id = "plain", model = "m"},
        {id = "own", model = "m", samples = 7, month_cap = ""},
        {id = "here", protocol = "local", model = "a/b"},
        {id = "bot", protocol = "http", url = "http://a", body.q = "{prompt}", reply_path = "t"},
    ]
    [defaults]
    protocol = "openai-chat"
    base_url = "http://127.0.0.1:1/v1"
    samples = 2
    month_cap = 9
    input_price = 1
    output_price = 2
    """
    plain, own, here, bot = parse_config(text, Path("f")).models
    assert (plain.samples, plain.month_cap, plain.base_url) == (2, 9, "http://127.0.0.1:1/v1")
    assert (own.samples, own.month_cap) == (7, None)
    assert (here.samples, here.input_price, here.max_tokens) == (2, None, 2048)
    assert (bot.samples, bot.base_url) == (2, None)


@pytest.mark.parametrize("line", ["retired = 0", "retired = true", 'formerly = "a"'])
def test_a_retirement_needs_a_date_and_a_former_id_must_be_free(line):
    with pytest.raises(InputError, match=line.split()[0]):
        parse_config(f'[[models]]\nid = "a"\nprotocol = "local"\nmodel = "x/y"\n{line}', Path("x"))
