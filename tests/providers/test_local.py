"""The real runtime, on a tiny model with random weights."""

import asyncio
import json
import os
import signal
import struct
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from app.domain.errors import InputError
from app.domain.questions import Question
from app.providers import ask_all, open_asker, plan
from app.settings import ModelConfig
from tests.support.model_server import Response

pytest.importorskip("mistralrs", reason="the extra 'local' is not installed")

WORDS = ["<unk>", "</s>", "A", *(f"w{n}" for n in range(253))]
WIDTH = 64
QUESTION = Question("q", "c", "w1 w2 w3")


def write_weights(path):
    square = [f"self_attn.{x}_proj" for x in "qkvo"]
    square += [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    norms = ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm")
    shapes = {"embed_tokens": (len(WORDS), WIDTH), **dict.fromkeys(norms, (WIDTH,))}
    shapes |= {f"layers.0.{name}": (WIDTH, WIDTH) for name in square}
    header, data, random = {}, b"", np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(0, 0.1, shape).astype("<f4").tobytes()
        span = [len(data), len(data) + len(values)]
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += values
    head = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(head)) + head + data)


@pytest.fixture
def folder(tmp_path):
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "hidden_act": "silu",
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "vocab_size": len(WORDS),
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10_000,
            "tie_word_embeddings": True,
        },
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "decoder": {
                "type": "ByteLevel",
                "add_prefix_space": False,
                "trim_offsets": False,
            },
            "model": {
                "type": "WordLevel",
                "vocab": {word: number for number, word in enumerate(WORDS)},
                "unk_token": "<unk>",
            },
        },
        "tokenizer_config.json": {
            "eos_token": "</s>",
            "chat_template": "{% for m in messages %}{{ m['content'] }} {% endfor %}",
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    write_weights(tmp_path / "model.safetensors")
    yield tmp_path
    for child in runtimes(tmp_path):
        child.kill()


def runtimes(model, parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != "zombie" and str(model) in c.cmdline()]


def run(model, questions=(QUESTION,), samples=1, progress=None, then=None):
    config = ModelConfig(id="t", protocol="local", model=str(model), temperature=1, max_tokens=8)

    async def collect():
        async with open_asker(config.targets()[0], progress) as asker:
            if then:
                then()
            return [reply async for reply in ask_all(asker, plan(questions, samples, 1))]

    return asyncio.run(collect())


def test_samples_differ_and_the_weights_are_loaded_once(folder):
    shown = []
    replies = run(folder, samples=6, progress=lambda *step: shown.append(step))
    assert len({reply.reading.text for reply in replies}) == 6
    for reading in (reply.reading for reply in replies):
        assert (reading.host, reading.input_tokens) == ("local", 3)
        assert reading.fingerprint.startswith("mistralrs 0.")
        assert reading.output_tokens == 8 or reading.finish_reason == "stop"
    assert shown
    [child] = runtimes(folder)
    run(folder)
    assert runtimes(folder) == [child]


def test_new_processes_do_not_repeat_each_other(folder):
    texts = set()
    for _ in range(5):
        texts.add(run(folder)[0].reading.text)
        if len(texts) > 1:
            break
        runtimes(folder)[0].kill()
    assert len(texts) > 1


def test_a_prompt_that_is_too_long_fails_alone(folder):
    replies = run(folder, [QUESTION, Question("long", "c", "w1 " * 500)])
    assert {reply.question_id: reply.status for reply in replies} == {"q": 200, "long": 400}


def test_a_runtime_that_dies_is_started_again(folder):
    [reply] = run(folder, then=lambda: runtimes(folder)[0].kill())
    assert reply.status == 200


HOLD = """
import asyncio, sys
from app.providers import open_asker
from app.settings import ModelConfig
async def hold():
    async with open_asker(ModelConfig(id="t", protocol="local", model=sys.argv[1]).targets()[0]):
        print("ready", flush=True)
        await asyncio.sleep(600)
asyncio.run(hold())
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_runtime_ends_with_its_parent(how, folder):
    command = [
        sys.executable,
        "-c",
        "import signal as s; s.signal(2, s.default_int_handler)" + HOLD,
    ]
    with subprocess.Popen([*command, folder], stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"ready\n"
            [child] = runtimes(folder, parent.pid)
        finally:
            os.kill(parent.pid, how)
    deadline = time.monotonic() + 60
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if child.status() == "zombie":
                raise psutil.ZombieProcess(child.pid)
            time.sleep(0.05)


def test_a_folder_without_weights_says_so(tmp_path):
    with pytest.raises(InputError, match=r"could not load .* holds no \.safetensors"):
        run(tmp_path)


def test_a_failed_download_says_what_to_do(server, tmp_path, monkeypatch):
    server.behaviour = lambda request: Response({"error": "No."}, 404)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"could not download acme/tiny .* Check the name"):
        run("acme/tiny")


def test_a_downloaded_model_needs_no_network(folder, server, monkeypatch):
    cache, revision = folder / "cache/models--acme--cached", "ab" * 20
    for part in ("refs", "snapshots"):
        (cache / part).mkdir(parents=True)
    (cache / "refs/main").write_text(revision)
    (cache / "snapshots" / revision).mkdir()
    for file in folder.glob("*.*"):
        file.rename(cache / "snapshots" / revision / file.name)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("HF_HUB_CACHE", str(folder / "cache"))
    [reply] = run("acme/cached")
    runtimes("acme/cached")[0].kill()
    assert reply.reading.fingerprint.endswith("weights abababababab")
    assert server.count == 0


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(InputError, match=r"pip install '\.\[local\]'"):
        run("acme/tiny")
