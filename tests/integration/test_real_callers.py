"""Unmodified programs give the same answers under the patch, with `auto` choosing."""

import pytest
import torch

import fastsort
from support import assert_same


def train_sliced_wasserstein(device):
    model = torch.nn.Linear(3, 3).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.3)
    noise, target = torch.randn(4096, 3).to(device), (torch.randn(4096, 3) * 2 + 1).to(device)
    directions = torch.nn.functional.normalize(torch.randn(3, 8), dim=0).to(device)
    losses = []
    for _ in range(20):
        made, real = (
            torch.sort(x @ directions, dim=0, stable=True)[0] for x in (model(noise), target)
        )
        loss = (made - real).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    assert losses[-1] < losses[0] / 10
    return torch.stack(losses)


def sample_top_p(device):
    logits = torch.randn(4, 32_000).to(device) * 3
    ordered, tokens = torch.sort(logits, descending=True, stable=True)
    # On the CPU, as a GPU's cumsum of floats need not repeat exactly.
    probabilities = ordered.cpu().softmax(-1)
    probabilities[probabilities.cumsum(-1) - probabilities > 0.9] = 0
    return tokens.cpu().gather(1, torch.multinomial(probabilities, 16))


def score_with_torchmetrics(device):
    metrics = pytest.importorskip("torchmetrics.functional")
    scores, labels = torch.rand(50_000).to(device), torch.randint(2, (50_000,)).to(device)
    scores = (scores + labels / 4) / 2
    return (
        metrics.auroc(scores, labels, task="binary"),
        metrics.average_precision(scores, labels, task="binary"),
    )


@pytest.mark.parametrize(
    "program", [train_sliced_wasserstein, sample_top_p, score_with_torchmetrics]
)
def test_the_same_answer_from_fastsorts_own_backend(device, served, program):
    torch.manual_seed(0)
    expected = program(device)
    assert not served
    torch.manual_seed(0)
    with fastsort.patch(devices=(device.type,)):
        assert_same(program(device), expected)
    assert served["cuda" if device.type == "cuda" else "numpy"]
