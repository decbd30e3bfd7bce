import numpy as np
import pytest
from random_models import random_forest, random_network, random_words

from tagforge.circuits.output_types import changed_results, with_output_types
from tagforge.errors import InputError
from tagforge.ir import storage
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Output, Port


def two_scores_and_a_label():
    builder = Builder([Port("a", FixedType(True, 6, 0)), Port("b", FixedType(False, 3, 0))])
    outputs = [Output("score_0", 0, 2), Output("score_1", 1, 4), Output("prongs", 1, 0)]
    return builder.finish("core", outputs)


MODEL = two_scores_and_a_label()


def types_of(model):
    return [str(model.output_type(output)) for output in model.outputs]


def results(model):
    return model.to_values(model.evaluate(random_words(model, 500)))


@pytest.mark.parametrize("model", [MODEL, *map(random_network, range(4)), *map(random_forest, range(4))])
def test_by_default_the_scores_share_a_type_and_keep_their_values(model):
    typed = with_output_types(model)
    assert len(set(types_of(typed)[: model.n_scores])) == 1
    assert np.array_equal(results(typed), results(model)) and not changed_results(model, typed)
    assert with_output_types(typed) is typed and storage.loads(storage.dumps(typed)) == typed


def test_an_option_comes_before_a_declared_type_and_leaves_decisions_alone():
    declared = FixedType.parse("ap_fixed<12,6,AP_RND_CONV,AP_WRAP>")
    assert types_of(with_output_types(MODEL, [], declared)) == [str(declared)] * 2 + types_of(MODEL)[2:]
    typed = with_output_types(MODEL, ["ap_fixed<16,6>", "prongs=ap_uint<4>"], declared)
    assert types_of(typed) == ["ap_fixed<16,6,AP_TRN,AP_SAT>"] * 2 + ["ap_ufixed<4,4,AP_TRN,AP_SAT>"]
    assert np.array_equal(results(typed), results(MODEL)) and not changed_results(MODEL, typed)


@pytest.mark.parametrize("overflow", ["AP_SAT", "AP_WRAP"])
def test_a_narrow_type_rounds_and_saturates_and_says_so(overflow):
    typed = with_output_types(MODEL, [f"ap_fixed<4,3,AP_RND,{overflow}>"])
    expected = np.clip(np.floor(results(MODEL)[:, :2] * 2 + 0.5) / 2, -4, 3.5)
    assert np.array_equal(results(typed)[:, :2], expected)
    (sentence,) = changed_results(MODEL, typed)
    assert "steps of 0.5 and saturates outside -4 to 3.5" in sentence and "ap_fixed<8,4> would" in sentence


@pytest.mark.parametrize(
    ("option", "cause"), [("prongs=ap_uint<2>", "cannot hold"), ("score_2=ap_int<8>", "no port 'score_2'")]
)
def test_a_decision_is_never_changed_and_names_must_exist(option, cause):
    with pytest.raises(InputError, match=cause):
        with_output_types(MODEL, [option])


@pytest.mark.parametrize("wrong", ["ap_fixed<12,2,", "ap_fixed<16,7,", "float<16,6,"])
def test_a_stored_type_must_hold_its_wire(wrong):
    text = storage.dumps(with_output_types(MODEL, ["ap_fixed<16,6>"]))
    with pytest.raises(InputError, match="output 'score_0'"):
        storage.loads(text.replace("ap_fixed<16,6,", wrong))
