"""A predictor's state, by names."""

import ferrule
import numpy as np
import pytest
from talking import Layer


def test_a_conversation_by_names():
    layer = Layer("group_query")
    model = ferrule.Model(layer.model.SerializeToString())
    predictor, (x, mask, *pasts) = model.predictor(), layer.g.feeds
    result, *presents = (port.name for port in model.outputs)
    for present, past in zip(presents, pasts, strict=True):
        predictor.tie(present, past, layer.empty)

    def say(first, end, **options):
        return predictor.run(dict(zip((x, mask), layer.step(first, end), strict=True)), **options)

    assert list(say(0, 5)) == [result] and predictor.length == 5
    saved = [predictor.get_state(past) for past in pasts]
    expected = np.asarray(say(5, 6, outputs=[result])[result])
    predictor.truncate(5)
    np.testing.assert_array_equal(say(5, 6)[result], expected)
    predictor.reset()
    assert predictor.length == 0
    for past, value in zip(pasts, saved, strict=True):
        predictor.set_state(past, value)
    np.testing.assert_array_equal(say(5, 6)[result], expected)
    whole = dict(zip(layer.g.feeds, [*layer.step(5, 6), *saved], strict=True))
    np.testing.assert_array_equal(predictor.clone().run(whole)[result], expected)
    for reason, call in {
        "is tied already": lambda: predictor.tie(presents[0], pasts[0], layer.empty),
        "no output 'absent'": lambda: predictor.tie("absent", x, layer.empty),
        "is not tied": lambda: predictor.get_state(x),
        "no input 'input2'": lambda: predictor.run(whole),
    }.items():
        with pytest.raises(ValueError, match=reason):
            call()
    assert predictor.length == 6
