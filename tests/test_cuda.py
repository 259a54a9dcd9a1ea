"""The GPU must give what the CPU gives."""

import numpy as np
import pandas as pd
import pytest
import torch

from experiments.clouds import cube, noisy, rotated, smooth_series, sphere
from tests.running import run
from tsrep import activations, compare, measure
from tsrep.cli import main
from tsrep.geometry import curvature, intrinsic_dimension, nearest_neighbors
from tsrep.geometry.caml import flat_mapc
from tsrep.geometry.search import choose_search
from tsrep.models.autoformer import Autoformer
from tsrep.models.forecaster import Shape
from tsrep.models.tsne import Mapper

pytestmark = pytest.mark.cuda


@pytest.fixture(params=["torch", "faiss"])
def search(request):
    if request.param == "faiss" and pytest.importorskip("faiss").get_num_gpus() == 0:
        pytest.skip("needs the GPU build of FAISS")
    return request.param


@pytest.fixture
def tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("k", [2, 64, 2100])
def test_neighbours_stay_on_the_device_and_equal_the_cpus(search, tf32, k):
    points = torch.from_numpy(cube(2) + 10)
    with torch.autocast("cuda"):
        distances, indices = nearest_neighbors(points.cuda(), k, range(200), search)
    assert distances.is_cuda
    assert indices.is_cuda
    expected = nearest_neighbors(points, k, range(200), "torch")
    torch.testing.assert_close((distances.cpu(), indices.cpu()), expected)


def test_auto_takes_the_gpu_build_of_faiss():
    device = torch.device("cuda")
    has_build = pytest.importorskip("faiss").get_num_gpus() > 0
    assert choose_search("auto", device) is choose_search("faiss" if has_build else "torch", device)


@pytest.mark.parametrize("width", [4, 128])
def test_estimates_equal_the_cpus(search, width):
    points = rotated(sphere(3), width)
    on_cpu = torch.from_numpy(np.vstack([points, points[:500]]))
    on_gpu = on_cpu.cuda()
    gpu, cpu = intrinsic_dimension(on_gpu, search=search), intrinsic_dimension(on_cpu)
    assert (gpu.value, gpu.stderr, gpu.used) == pytest.approx((cpu.value, cpu.stderr, cpu.used))
    gpu, cpu = curvature(on_gpu, search=search), curvature(on_cpu)
    assert (gpu.mapc, gpu.dim) == pytest.approx((cpu.mapc, cpu.dim), rel=1e-4)
    assert gpu.norm == pytest.approx(cpu.norm, rel=0.01)
    # Each device draws its own Gaussian cloud.
    gpu, cpu = flat_mapc(on_gpu, 3, search=search), flat_mapc(on_cpu, 3)
    assert gpu.mapc == pytest.approx(cpu.mapc, abs=5 * cpu.stderr)


def test_a_wide_layer_of_high_dimension_equals_the_cpus(search):
    """Its fit has over 60,000 small eigenproblems."""
    points = torch.from_numpy(noisy(sphere(12, radius=1), 0.01, width=512))
    gpu, cpu = curvature(points.cuda(), 12, search=search), curvature(points, 12)
    assert (gpu.mapc, gpu.norm_dim) == pytest.approx((cpu.mapc, 12), rel=1e-4)
    assert gpu.norm == pytest.approx(cpu.norm, rel=0.01)
    gpu, cpu = intrinsic_dimension(points.cuda(), search=search), intrinsic_dimension(points)
    assert gpu.value == pytest.approx(cpu.value)


def test_a_wide_map_is_scaled_under_mixed_precision():
    mapper, features = Mapper([300, 2]).cuda(), torch.randn(400, 300, device="cuda")
    with torch.autocast("cuda"):
        mapper.fit_scale(features)
    assert float(mapper.scaled(features).square().mean()) == pytest.approx(1, rel=0.01)


def test_a_series_reads_as_on_the_cpu(search):
    series = torch.from_numpy(noisy(np.tanh(smooth_series(3)), 0.001, width=64))
    times = torch.arange(len(series))
    gpu = intrinsic_dimension(series.cuda(), times.cuda(), search=search)
    cpu = intrinsic_dimension(series, times)
    assert (gpu.value, gpu.stride) == pytest.approx((cpu.value, cpu.stride))
    gpu, cpu = curvature(series.cuda(), times=times, search=search), curvature(series, times=times)
    assert gpu.norm == pytest.approx(cpu.norm, abs=cpu.norm_stderr)


def test_a_models_geometry_equals_the_cpus(search, tf32):
    torch.manual_seed(0)
    model = Autoformer(Shape(24, 12, 5, 4), d_model=16, d_ff=16, window=7)
    batches = [(torch.randn(100, 24, 5), torch.randn(100, 36, 4)) for _ in range(3)]

    def geometry(search):
        table = measure(
            model, batches, forward=lambda m, b: m(*b), dim=3, search=search, points=5000
        )
        return table[["id_distinct", "id", "mapc", "radius"]]

    expected = geometry("torch")
    model.cuda()
    random_state = torch.cuda.get_rng_state()
    pd.testing.assert_frame_equal(geometry(search), expected, rtol=0.01)
    assert torch.equal(torch.cuda.get_rng_state(), random_state)


@pytest.mark.parametrize("precision", ["32-true", "16-mixed"])
def test_a_run_starts_from_the_cpus_geometry(tmp_path, precision):
    on_gpu = run(tmp_path / "gpu", "trainer.accelerator=cuda", f"trainer.precision={precision}")
    assert on_gpu.read_summary()["device"] == "cuda:0"
    gpu, cpu = on_gpu.read_geometry(), run(tmp_path / "cpu").read_geometry()
    assert gpu["id"].notna().all()
    assert gpu["id"][:7].tolist() == pytest.approx(cpu["id"][:7].tolist(), rel=0.02)


@pytest.mark.parametrize("task", ["pretrain", "classify", "regress"])
def test_a_run_on_separate_series_predicts_as_on_the_cpu(task, tmp_path):
    folder = run(tmp_path / "run", "trainer.accelerator=cuda", conf=f"smoke/{task}")
    assert np.isfinite(folder.read_geometry()[["id", "mapc"]]).all(axis=None)
    output = ["output=representations"] if task == "pretrain" else []
    for device in ("cpu", "cuda"):
        settings = [f"device={device}", f"out={tmp_path}/{device}.csv", *output]
        assert main(["predict", str(folder.path), *settings]) == 0
    tables = (pd.read_csv(tmp_path / f"{device}.csv") for device in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(*tables, atol=1e-3)


def test_a_map_and_neuralprophet_train_on_the_gpu(tmp_path):
    on_gpu = "trainer.accelerator=cuda"
    classifier = run(tmp_path / "tabl", on_gpu, "data.name=synthetic", conf="classify/tabl")
    job = run(tmp_path / "map", on_gpu, f"init={classifier.path}", conf="smoke/embed")
    assert job.read_summary()["map/trustworthiness"] > 0.5
    gpu, cpu = (
        run(tmp_path / device, f"trainer.accelerator={device}", conf="smoke/neuralprophet")
        for device in ("cuda", "cpu")
    )
    assert gpu.read_summary()["test/mse"] == pytest.approx(cpu.read_summary()["test/mse"], rel=0.05)


@pytest.mark.parametrize("are_classes", [True, False])
def test_probes_cka_and_activations_equal_the_cpus(are_classes):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.GELU())
    x = torch.from_numpy(smooth_series(3, steps=2000)).unfold(0, 32, 1).mT[torch.randperm(1900)]
    y = (x[:, -1, 0] > 0).long() if are_classes else x[:, 24:]
    batches = list(zip(x[:, :24].split(100), y.split(100), strict=True))
    settings = {"layers": ["*"], "forward": lambda model, batch: model(batch[0])}

    def on(device):
        table = measure(model.to(device), batches, targets=lambda batch: batch[1], **settings)
        return (
            table[["probe", "rank", "cka_previous"]].to_numpy(),
            compare(model, model, batches, **settings).to_numpy(),
            activations(model, batches, pool=None, **settings)["1"].numpy(),
        )

    torch.testing.assert_close(on("cuda"), on("cpu"), rtol=0.01, atol=1e-4)
