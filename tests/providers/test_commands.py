import re

import pytest

from app.cli.main import main
from app.providers import PRESETS
from app.settings import load_settings
from tests.support.model_server import Response

OLD = """# Mine.
[[models]]  # first
id = 'old'
protocol = "local"
model   =   "a/b"

[site]
publisher = "Ünï"  # keep"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVATORY_HOME", str(tmp_path / "a home"))
    monkeypatch.setenv("ACME", "sk-0123456789")
    return tmp_path / "a home/observatory.toml"


@pytest.fixture
def cli(path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["observatory", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def add(cli, server):
    here = ("--base-url", server.base_url, "--api-key-env", "ACME")
    return lambda preset, *more: cli("models", "add", preset, "org/Acme-1", *here, *more)


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"local"}))
def test_every_preset_is_tried_once_and_added(preset, add, server, path):
    status, output = add(preset)
    assert (status, "Tides rise" in output) == (0, True)
    assert len([request for request in server.requests if request.prompt]) == 1 + (
        preset == "openrouter"
    )
    [model] = load_settings().config.models
    assert (model.id, model.protocol) == ("acme-1", PRESETS[preset].protocol)
    assert "sk-0123" not in path.read_text()


@pytest.mark.parametrize("old", [OLD, "\ufeff" + OLD.replace("\n", "\r\n") + "\r\n", ""])
def test_adding_keeps_every_byte_and_the_files_mode(old, add, path):
    write(path, old)
    path.chmod(0o640)
    more = ("--host", "Hosty", "--temperature", 0, "--temperature", 1, "--system-prompt", 'a"\nb')
    assert add("OpenRouter", *more)[0] == 0
    assert path.read_bytes().startswith(old.encode())
    assert (path.stat().st_mode & 0o777, len(list(path.parent.iterdir()))) == (0o640, 1)
    model = load_settings().model("acme-1")
    assert (model.temperature, model.system_prompt) == ((0, 1), 'a"\nb')
    pinned = {"require_parameters": True, "only": ["Hosty"], "allow_fallbacks": False}
    assert model.extra_body == {"provider": pinned}


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_adding_to_an_inline_list(ending, add, path):
    write(path, f"models = []  # none yet{ending}")
    assert add("openrouter")[0] == 0
    assert "# none yet" in path.read_text()
    assert load_settings().model("acme-1").service == "openrouter"


def test_a_question_file_is_found_from_the_shells_folder(add, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("class_id,template,substitutions,expected\na,Why?,,answer\n")
    assert add("vllm", "--questions", "mine.csv")[0] == 0
    assert load_settings().model("acme-1").questions == (str(tmp_path / "mine.csv"),)


def test_a_failed_trial_adds_nothing_and_shows_no_key(add, server, path):
    server.behaviour = lambda request: Response("\x1b[2J Bad key sk-0123456789", 401)
    status, output = add("openai")
    assert (status, path.exists()) == (1, False)
    assert "the key was not accepted" in output
    assert "[2J Bad key [key]" in output and "\x1b" not in output
    assert (add("openai", "--no-trial")[0], server.count) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["antropic"], "did you mean 'anthropic'"),
        (["openai", "--id", "old"], "already tracked"),
        (["openai", "--schedule", "daily"], "five fields"),
        (["openai", "--questions", "missing.csv"], "missing.csv"),
        (["openai", "--api-key-env", "sk-pasted-key"], "not the key itself"),
        (["openai", "--api-key-env", "NO_SUCH_KEY"], "is not set"),
        (["openai", "--run-cap", "5"], "needs input_price"),
        (["openai", "--host", "Hosty"], "openrouter only"),
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(arguments, message, add, path, server):
    write(path, OLD)
    status, output = add(*arguments)
    assert (status, path.read_text(), server.count) == (2, OLD, 0)
    assert message in output and "sk-pasted" not in output


def test_a_trial_that_thinks_up_to_the_cap_adds_nothing(add, server, path):
    server.behaviour = lambda request: Response(text="", truncated=True)
    status, output = add("vllm", "--max-tokens", 500)
    assert (status, path.exists(), "used up max_tokens" in output) == (1, False, True)


def test_the_models_own_limit_is_written_down_and_tried_again(add, cli, server):
    limit = Response({"error": {"message": "max_tokens must be at most 4096"}}, 400)
    server.behaviour = lambda request: limit if request.json["max_tokens"] > 4096 else "21 minutes."
    assert add("mistral")[0] == 0
    assert load_settings().model("acme-1").max_tokens == 4096
    assert (cli("models", "try", "acme-1")[0], server.count) == (0, 3)
    server.behaviour = lambda request: Response("No such model", 404)
    status, output = cli("models", "try", "acme-1")
    assert (status, "The server said: No such model" in output) == (1, True)


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        (["models", "list"], {"questions": "cor"}, "cor"),
        (["probe"], {"questions": "q.csv", "samples": 1000}, "at most 2,000,000"),
    ],
)
def test_a_set_that_cannot_be_asked_exits_2(command, settings, message, cli, path, server):
    write(path, server.toml(**settings))
    rows = "".join(f"c{n},Why {n}?,,answer\n" for n in range(2001))
    write(path.with_name("q.csv"), f"class_id,template,substitutions,expected\n{rows}")
    status, output = cli(*command)
    assert (status, message in output) == (2, True)


def test_estimate_claims_no_upper_limit_where_reasoning_has_none(cli, path, server):
    prices = {"input_price": 1, "output_price": 10, "max_tokens": 100}
    write(path, server.toml(service="xai", questions="starter", **prices))
    output = cli("estimate")[1]
    assert "with no upper limit" in output and ", at most" not in output


def test_lists(cli, path, server):
    assert "tracks no model" in cli("models", "list")[1]
    write(path, server.toml("a", api_key_env="ACME") + server.toml("b", api_key_env="NO_SUCH_KEY"))
    _, first, second = cli("models", "list")[1].splitlines()
    assert first.endswith("ACME") and second.endswith("NO_SUCH_KEY (not set)")
    assert [line.split()[0] for line in cli("models", "presets")[1].splitlines()[1:]] == [*PRESETS]


def test_estimate_matches_a_sum_by_hand(cli, path, server):
    money = {"input_price": 1000, "output_price": 2000, "run_cap": 1, "max_tokens": 100}
    shape = {"questions": "q.csv", "samples": 3, "temperature": [0, 1], "schedule": "0 */12 * * *"}
    write(path, server.toml(**money, **shape) + server.toml("free", questions="q.csv"))
    rows = "class_id,template,substitutions,expected\na,Why {x}?,x=one,answer\n"
    write(path.with_name("q.csv"), rows + "a,Why {x}?,x=two,answer\n")
    status, output = cli("estimate", "--reply-tokens", 50)
    # 12 calls of 8 bytes: 2 + 8 tokens in and 50 out, or at most 8 + 64 in and 100 out.
    assert "12 calls, about 120 tokens in and 600 out; cost about 1.32, at most 3.26" in output
    assert "60 times: 720 calls" in output
    assert "run_cap is 1.00, under 1.63: long replies" in output
    assert "1,020 calls, cost about 79.20, at most 195.84, leaving out 1 without prices" in output
    assert (status, server.count) == (0, 0)
    assert cli("estimate", "--model", "nobody")[0] == 2


@pytest.mark.parametrize(("options", "only"), [((), ["Hosty"]), (("--host", "any"), None)])
def test_openrouter_is_pinned_to_the_host_of_the_trial(options, only, add, server):
    asked = []

    def answer(request):
        asked.append(request.json["provider"].get("only"))
        choice = {"message": {"content": "Paris."}, "finish_reason": "stop"}
        return Response({"provider": "Hosty", "choices": [choice]})

    server.behaviour = answer
    assert add("openrouter", *options)[0] == 0
    assert load_settings().model("acme-1").extra_body["provider"].get("only") == only == asked[-1]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_renaming_and_retiring_edit_only_their_keys(ending, cli, path):
    write(path, OLD.replace("\n", ending))
    for command in ("rename old mid", "rename mid new", "retire old --on 2031-01-31"):
        assert cli("models", *command.split())[0] == 0
    (model,) = load_settings().config.models
    assert (model.id, model.formerly, str(model.retired)) == ("new", ("old", "mid"), "2031-01-31")
    text = path.read_bytes().decode()
    assert 'model   =   "a/b"' in text and text.count("\n") == text.count(ending)
    for mistake in ("rename new new", "rename new a|b", "rename no x", "retire new --on 1/2/31"):
        assert cli("models", *mistake.split())[0] == 2
    assert path.read_bytes().decode() == text


def test_add_shows_a_listed_price_and_writes_a_cap_above_the_months_cost(cli, path, server):
    write(path, "[defaults]\nsamples = 2\nquestions = 'starter'\n")
    here = ("--base-url", server.base_url, "--api-key-env", "ACME")
    output = cli("models", "add", "openai", "gpt-4o-mini", *here)[1]
    assert "0.15 in and 0.6 out" in output and "OpenAI gpt-4o-mini on 20" in output
    assert "genai-prices" in output and "30 x 96 calls" in output
    cost = float(re.search(r"about ([\d.]+) a month", output)[1])
    assert cost == pytest.approx(30 * 96 * 500 * 0.6 / 1e6, rel=0.03)
    assert 1.5 * cost < load_settings().model("gpt-4o-mini").month_cap < 2 * cost

    output = cli("models", "add", "openai", "gpt-4o", *here, "--no-month-cap")[1]
    assert load_settings().model("gpt-4o").month_cap is None and "warning: no cap" in output
    own = ("--id", "own", "--input-price", 7, "--output-price", 9, "--month-cap", 3)
    assert "7 in and 9 out" in cli("models", "add", "openai", "gpt-4o", *here, *own)[1]
    assert load_settings().model("own").month_cap == 3


def test_a_models_name_alone_gives_it_no_price(cli, server):
    output = cli("models", "add", "openai-chat", "gpt-4o", "--base-url", server.base_url)[1]
    assert "not in genai-prices" in output and "warning: no cap" in output


def test_every_plan_fits_the_budget_and_the_printed_keys_adopt_one(cli, path, server):
    # One sample of one model costs 450 x 500 x 4 / 1e6 = 0.90.
    tables = "".join(server.toml(key, input_price=0, output_price=4) for key in "ab")
    write(path, tables)
    status, output = cli("estimate", "--budget", "$40")
    plans = re.findall(r"^([A-Z][a-z ]+?) +0 3 \S+ \S+ \S+ +(\d+) +\S+ +(\S+)", output, re.M)
    assert (status, plans) == (
        0,
        [
            ("Twice a week", "2", "37.80"),
            ("Weekly", "4", "39.60"),
            ("Twice a month", "8", "36.00"),
            ("Monthly", "10", "27.00"),
        ],
    )
    write(path, tables + output[output.rindex("[defaults]") :])
    settings = load_settings()
    assert (settings.model("b").samples, settings.config.site.month_cap) == (2, 40)
    assert cli("estimate", "--budget", "2")[0] == 1
    assert [cli("estimate", "--budget", bad)[0] for bad in ("0", "nan", "1,50", "-3")] == [2] * 4
    assert server.count == 0
