import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from damage import capped, damaged
from pydantic.json_schema import GenerateJsonSchema
from random_models import random_graph, random_words

from tagforge.errors import InputError
from tagforge.ir import ops, storage
from tagforge.ir.emulator import Emulator
from tagforge.ir.schema import MODEL

# Never edit this file: every later version must open it and give these outputs, which follow from the manual.
STORED = Path(__file__).with_name("model_format_1.json")
VALUES = [[5.0, 0.5], [0.25, 0.125], [100.0, -0.3125]]
OUTPUTS = [[5.125, -8.0, 1.0], [-0.875, 20.0, 0.0], [-1.625, 20.0, 0.0]]


class PublishedSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False

    def generate(self, schema):
        about = {"$schema": self.schema_dialect, "title": "tagforge integer model, format 1"}
        return about | super().generate(schema)

    def tagged_union_schema(self, schema):
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}


def test_a_model_of_format_1_opens_and_gives_its_outputs():
    model = storage.load(STORED)
    assert {type(node) for node in model.nodes} == set(get_args(ops.Node))
    assert model.features == ("mass", 'Δη, "x"')
    assert model.to_values(model.evaluate(model.to_words(np.array(VALUES)))).tolist() == OUTPUTS


def test_a_model_loads_and_evaluates_without_numba_or_the_bulk_of_pydantic():
    script = f"""
import sys

allowed = "numpy", "tagforge", "pydantic_core", "typing_extensions"

class OnlyNumPy:
    def find_spec(name, path, target=None):
        if name.partition(".")[0] not in {{*sys.stdlib_module_names, *allowed}} and name[0] != "_":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, OnlyNumPy)
import numpy
from tagforge.ir.storage import load
model = load(sys.argv[1])
print(model.to_values(model.evaluate(model.to_words(numpy.array({VALUES})))).tolist(), flush=True)
import numba
"""
    run = subprocess.run([sys.executable, "-c", script, STORED], capture_output=True, text=True)
    assert run.stdout.strip() == str(OUTPUTS), run.stderr
    assert "ModuleNotFoundError: numba" in run.stderr


def test_the_published_schema_is_the_declared_one():
    published = json.loads(Path(storage.__file__).with_name("model.schema.json").read_bytes())
    assert published == PublishedSchema().generate(MODEL)


def test_random_models_come_back_equal(tmp_path):
    for seed in range(40):
        model, path = random_graph(seed), tmp_path / "model.json"
        path.write_text(text := storage.dumps(model))
        assert storage.load(path) == model
        assert storage.dumps(storage.load(path)) == text


def test_a_file_that_an_editor_saved_is_the_same_model(tmp_path):
    text = json.dumps(json.loads(STORED.read_bytes()), indent=4, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert storage.load(tmp_path / "model.json") == storage.load(STORED)
    assert storage.is_integer_model(tmp_path / "model.json")
    (tmp_path / "other.json").write_text('{"learner": {"feature_names": ["format", "nodes"]}}')
    assert not storage.is_integer_model(tmp_path / "other.json")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format":1', '"format":2', "has format 2"),
        ('"format":1', '"format":1,"format":1', "repeats a field"),
        ('"nodes"', '"trees"', "not an integer model"),
        ('"op":"add"', '"op":"divide"', r"nodes\[1\]: Input tag 'divide'"),
        ('"value":10', '"value":1.5', r"nodes\[0\].value: Input should be a valid integer"),
        ('"value":10', '"value":true', "a valid integer"),
        ('"value":10', '"value":10,"scale":2', "scale: Extra inputs"),
        ('"operands":[0,1]', '"operands":[0,3]', "not defined before it"),
        ('"wire":3,', '"wire":4,', "the next wire is 3"),
        ('"amount":-2', '"amount":50', "the limit is 53"),
        ('"widths":[3,2]', '"widths":[3]', "one width per operand"),
        ('"left":[1,0,3', '"left":[1,0,0', "is not a tree"),
        ('"feature":[0,', '"feature":[2,', "splits on feature 2"),
        ('"output":0', '"output":1', "adds to score 1"),
        ("[0,-1,1]", "[0,-1]", "a weight per operand"),
        ('"wire":14,"frac"', '"wire":15,"frac"', "does not exist"),
        ('"0.8"', '"\\ud800"', "unicode"),
        ('"score_1"', '"score_0"', "the same name"),
        ('"0.8"', "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    path = tmp_path / "model.json"
    path.write_bytes(STORED.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(InputError, match=rf"model\.json: .*{cause}"):
        storage.load(path)


def test_a_file_above_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        storage.load(STORED)


def test_a_damaged_file_is_refused_or_is_a_model_that_the_emulator_runs_rightly(tmp_path):
    rng, path, models = np.random.default_rng(0), tmp_path / "model.json", []
    for _ in range(1500):
        path.write_bytes(damaged(STORED.read_bytes(), rng))
        with capped():
            try:
                models.append(storage.load(path))
            except InputError as error:
                assert str(error).startswith(str(path)) and len(str(error)) < 500
    assert 100 < len(models) < 1000
    for model in models:
        words = random_words(model, 20)
        assert np.array_equal(Emulator(model).run(words), model.evaluate(words))
