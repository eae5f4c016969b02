import pytest
import torch

from oel_envs.agents.optimiser import Optimiser, orthogonalised

REFERENCES = {
    "adam": lambda weights: torch.optim.AdamW(weights, lr=0.01, eps=1e-5, weight_decay=5),
    "muon": lambda weights: torch.optim.Muon(weights, 0.01, 5, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
}


@pytest.mark.parametrize(("kind", "tolerance"), [("adam", 1e-6), ("muon", 3e-4)])  # Torch's Muon is in bfloat16.
def test_steps_equal_those_of_torchs_optimisers(kind, tolerance):
    torch.manual_seed(0)
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in ((16, 40), (50, 20))] for _ in range(2))
    optimiser, reference = Optimiser(kind, 1640, max_norm=0.5, weight_decay=5), REFERENCES[kind](theirs)
    for _ in range(5):
        slopes = [torch.randn_like(weight) for weight in ours]
        optimiser.descend(ours, sum((weight * slope).sum() for weight, slope in zip(ours, slopes, strict=True)), 0.01)
        for weight, slope in zip(theirs, slopes, strict=True):
            weight.grad = slope
        torch.nn.utils.clip_grad_norm_(theirs, 0.5)
        reference.step()
    assert ours[0].abs().mean() > 0.004
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("shape", [(16, 16), (17, 300), (200, 64)])
@pytest.mark.parametrize("size", [0, 1e-8, 1e4])
def test_the_compiled_orthogonalisation_equals_the_plain_one_even_at_a_low_rank(shape, size):
    torch.manual_seed(0)
    matrix = size * (torch.randn(shape[0], 3) @ torch.randn(3, shape[1]) + 1e-3 * torch.randn(shape))
    torch.testing.assert_close(orthogonalised(matrix), orthogonalised(matrix.double()).float(), atol=1e-3, rtol=0)
