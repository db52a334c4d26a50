"""Where torch's function exports to ONNX, fastsort's does."""

import pytest
import torch

import fastsort
from support import assert_same, make_keys

pytest.importorskip("onnxscript")
reference = pytest.importorskip("onnx.reference")


class Module(torch.nn.Module):
    def forward(self, x):
        return (
            *fastsort.sort(x, 0, descending=True, stable=True),
            fastsort.argsort(x, index_dtype=torch.int32),
            fastsort.msort(x),
            *fastsort.topk(x, 9, 0, largest=False),
            *fastsort.sort_by_key(x[:, 0], x),
            *fastsort.unique(x[:, 0], return_inverse=True, return_counts=True),
            fastsort.unique(x, dim=0),
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", ["module", "exported program", "torchscript"])
def test_the_model_gives_fastsorts_results(tmp_path, how):
    example, keys = (make_keys("narrow", (30, 2), torch.float32, seed) // 40 for seed in (0, 1))
    model, path = Module().eval(), str(tmp_path / "model.onnx")
    if how == "exported program":
        model = torch.export.export(model, (example,))
    torch.onnx.export(model, (example,), path, input_names=["x"], dynamo=how != "torchscript")
    outputs = reference.ReferenceEvaluator(path).run(None, {"x": keys.numpy()})
    assert_same([torch.tensor(each) for each in outputs], Module()(keys))
