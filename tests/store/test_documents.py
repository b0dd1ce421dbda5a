import tracemalloc

from glmserve.ingest.records import RecordReader
from glmserve.json_types import ValueFormat
from glmserve.model.factors import Power
from glmserve.model.inputs import Input
from glmserve.model.predictor import LinearPredictor, Predictor
from glmserve.model.terms import Term
from glmserve.settings import Limits
from glmserve.store.documents import read_predictor, read_signature, to_json


def linear_model(inputs):
    numbers = [entry.name for entry in inputs if entry.type == "number"]
    terms = [Term(factors=[Power(column=name)], weight=0.5) for name in numbers]
    outputs = [LinearPredictor(intercept=1, terms=terms)]
    return Predictor(target="y", family="gaussian", inputs=inputs, outputs=outputs)


def test_a_wide_model_takes_little_memory_for_each_input():
    inputs = [Input(name=f"x{j}", type="number", minimum=-j, maximum=j) for j in range(2_000)]
    document = to_json(linear_model(inputs))
    tracemalloc.start()
    predictor = read_predictor(document)
    reader = RecordReader(predictor.inputs, Limits())
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1_600 * len(inputs)
    assert reader.read([{entry.name: "2" for entry in inputs}]).values.sum() == 2 * len(inputs)


def test_inputs_that_are_written_differently_keep_their_own_reading():
    comma, coded = ValueFormat(decimal=","), ValueFormat(missing_tokens=["1,500"])
    inputs = [
        Input(name="point", type="number"),
        Input(name="comma", type="number", format=comma),
        Input(name="coded", type="number", format=coded),
        Input(name="again", type="number", format=comma),
        Input(name="first", type="category", levels=["1,500", "b"]),
        Input(name="second", type="category", levels=["a", "1,500"]),
    ]
    document = to_json(linear_model(inputs))
    predictor = read_predictor(document)
    assert to_json(predictor) == document
    assert read_signature(document).inputs == inputs
    batch = RecordReader(predictor.inputs, Limits()).read([{e.name: " 1,500" for e in inputs}])
    assert str(batch.values.ravel().tolist()) == "[1500.0, 1.5, nan, 1.5, 0.0, 1.0]"
