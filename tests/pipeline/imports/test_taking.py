import pytest

from app.archives.rows import comparable
from app.domain.errors import InputError
from app.pipeline.imports.key_points import attach
from app.pipeline.imports.taking import take
from app.questions import load_set
from tests.support.imports import import_log, log_rows, write_lines

AWKWARD = ["=SUM(A1) is what?", "Fill in {name}, {{name}} and { name}.", 'Parse {"a": 1};\nplease']


def taken(engine, folder, classes=None, seed=1):
    with engine.connect() as connection:
        (folder / "sample.jsonl").write_text(take(connection, "log", classes, seed).text)
    return load_set("sample.jsonl", folder).questions


def test_a_taken_set_asks_the_same_prompts_in_whole_classes(engine, tmp_path):
    rows = [
        row | {"class_id": f"c{n // 2}", "expected": "none"}
        for n, row in enumerate(log_rows(numbers=range(20)))
    ]
    for row, prompt in zip(rows, AWKWARD, strict=False):
        row["prompt"] = prompt
    import_log(engine, write_lines(tmp_path / "log.jsonl", rows), set_name="log", public_text=True)
    with engine.begin() as connection:
        attach(connection, "log", {comparable(AWKWARD[0]): (("sum", "total"), ("cell",))})

    whole = {question.id: question for question in taken(engine, tmp_path)}
    assert {key: (q.prompt, q.class_id, q.expected) for key, q in whole.items()} == {
        row["question_id"]: (row["prompt"], row["class_id"], "none") for row in rows
    }
    assert whole["q0"].key_points == (("sum", "total"), ("cell",))
    three = taken(engine, tmp_path, 3)
    assert (len(three), len({question.class_id for question in three})) == (6, 3)
    assert three == taken(engine, tmp_path, 3) != taken(engine, tmp_path, 3, seed=2)
    assert set(three) < set(taken(engine, tmp_path, 5))
    with pytest.raises(InputError, match="--classes is 11, but 'log' has 10"):
        taken(engine, tmp_path, 11)


def test_a_private_set_cannot_be_taken(engine, tmp_path):
    import_log(engine, write_lines(tmp_path / "log.jsonl", log_rows()), set_name="log")
    with pytest.raises(InputError, match="is private"):
        taken(engine, tmp_path)
