import onnxruntime
import pytest
import torch

from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.sde import SdeNet, fit_diffusion, fit_drift


@pytest.fixture(scope="module")
def net():
    """y = x0, with noise of 0.1 where x1 < 0 and of 0.5 elsewhere."""
    torch.manual_seed(0)
    x = torch.randn(4000, 6)
    net = SdeNet(x)
    fit_diffusion(net, x, steps=300)
    fit_drift(net, x, x[:, 0] + torch.where(x[:, 1] < 0, 0.1, 0.5) * torch.randn(4000), steps=500)
    return net.requires_grad_(False)


def test_noise_in_the_data_is_aleatoric_and_distance_from_it_is_epistemic(net):
    mean, aleatoric, epistemic = net(
        torch.tensor([[0.5, -1, 0, 0, 0, 0], [0.5, 1, 0, 0, 0, 0], [0.5, -1, 5, -5, 5, 0]])
    )
    assert mean[:2].tolist() == pytest.approx([0.5, 0.5], abs=0.1)
    assert aleatoric[:2].tolist() == pytest.approx([0.1, 0.5], rel=0.3)
    assert epistemic[2] > 10 * epistemic[:2].max()


def test_the_exported_net_repeats_itself_whatever_the_batch(net, tmp_path):
    x = 2 * torch.randn(7, 6)
    export_onnx(net, tmp_path / "sde.onnx", {"x": x[:2]}, ["mean", "aleatoric", "epistemic"], varying=["x"])
    session = onnxruntime.InferenceSession(tmp_path / "sde.onnx")
    for rows in (x, x[3:4]):
        for exported, exact in zip(session.run(None, {"x": rows.numpy()}), net(rows), strict=True):
            assert exported == pytest.approx(exact.numpy(), abs=1e-5)
