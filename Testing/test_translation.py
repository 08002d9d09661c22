import pickle

import pytest

import meanshiftseg as ms
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.translation import translated
from support.studies import nodule_ct


def shouting(context, template):
    return f"[{context}] {template}"


def test_a_refusal_is_english_until_it_is_translated():
    with pytest.raises(ms.InputError) as caught:
        ms.segment_nodule(nodule_ct(), (500, 0, 0))
    (message,) = pickle.loads(pickle.dumps(caught.value)).args  # as a worker returns it
    assert message.startswith("The seed at LPS (500, 0, 0) is outside")
    assert translated(message, shouting).startswith("[model.seeds] The [model.seeds] seed at LPS (500, 0, 0)")


def test_a_reason_is_translated():
    sentence = Reason(Code.NOT_IN_LUNG).sentence
    assert translated(sentence, shouting) == f"[model.reasons] {sentence}"


def test_a_garbled_translation_falls_back_to_english():
    sentence = Reason(Code.NOT_IN_LUNG).sentence
    assert translated(sentence, lambda *_: "{unknown}") == sentence
