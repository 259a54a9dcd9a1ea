import subprocess
import sys

import pytest

from tsrep.cli import main
from tsrep.config.loading import as_yaml, load_config, recipe_sections
from tsrep.config.recipes import bundled_recipes
from tsrep.registry import model_class
from tsrep.runs.models import model_arguments


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("sead=1", ["Did you mean 'seed'", "Valid choices: task, seed, out"]),
        ("data.horizn=3", ["Did you mean 'data.horizon'", "data.lookback"]),
        ("model.dmodel=3", ["Did you mean 'model.d_model'", "model.d_ff"]),
        ("trainer.max_epoch=3", ["Did you mean 'trainer.max_epochs'", "trainer.devices"]),
        ("conf=forecast/autoformr", ["Did you mean 'forecast/autoformer'", "quickstart"]),
        ("conf=missing.yaml", ["no file missing.yaml", "quickstart"]),
        ("data.name=etth1", ["Did you mean 'ETTh1'", "weather"]),
        ("data.name=weather", ["no weather.csv below", "huggingface.co"]),
        ("model.name=autofomer", ["Did you mean 'autoformer'"]),
        ("geometry.layers=[encodr.*]", ["Unknown layer", "encoder.0.season1"]),
        ("geometry.layers=projection", ["is a list"]),
        ("geometry.search=fais", ["geometry.search", "faiss"]),
        ("geometry.dim=floor", ["round, ceil"]),
        ("geometry.estimators=[mle]", ["Did you mean 'MLE'", "lPCA"]),
        ("data.target=sensr1", ["Did you mean 'sensor1'", "sensor8"]),
        ("data.channels=[sensor1,sensor1]", ["only once"]),
        ("geometry.every=0", ["geometry.every must be at least 1"]),
        ("model=autoformer", ["model is a section"]),
        ("model.d_model=wide", ["model.d_model", "'wide'"]),
        ("model.d_model=0", ["model.d_model must be positive"]),
        ("model.dropout=2", ["dropout"]),
        ("data.horizon=5000", ["need 5,024"]),
        ("optim.lr=nan", ["optim.lr must be a positive"]),
        ("seed=[1", ["Bad value for seed"]),
        ("seed", ["key=value"]),
        ("trainer.max_epochs=many", ["whole number"]),
        ("trainer.precision=12", ["Bad trainer setting"]),
        ("trainer.logger=true", ["cannot be set"]),
        ("trainer.devices=3", ["multiple of 3"]),
        ("wandb.mode=online", ["wandb login"]),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(
    argument, expected, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("wandb.login", lambda **_: False)
    settings = [f"out={tmp_path}/run", f"data.root={tmp_path}", "trainer.accelerator=cpu"]
    assert main(["run", "conf=smoke/forecast", *settings, argument]) == 2
    message = capsys.readouterr().err
    assert [part for part in expected if part not in message] == [], message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [n for n in bundled_recipes() if not recipe_sections(n, ["grid"])])
def test_every_recipe_of_a_run_or_job_is_valid(name):
    needed = {"embed": ["init=run", "model.name=cnn"], "transfer": ["pool=[CBF]"]}
    config = load_config(
        [f"conf={name}", *needed.get(recipe_sections(name, ["task"]).get("task"), [])]
    )
    if config.task == "prophet":  # whose model has a schema, which loading has checked
        assert config.model["growth"] == "linear"
        return
    kind = model_class(config.model["name"])
    assert (
        model_arguments(kind, config.model, ("shape", "steps", "channels", "is_book")).items()
        >= config.model.items()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_extends_another_and_overrides_win(tmp_path, encoding):
    (tmp_path / "base.yaml").write_text("extends: quickstart\r\nseed: 4 # für", encoding=encoding)
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\noptim: {lr: 1e-2, hold: 5}")
    config = load_config([f"conf={tmp_path}/mine.yaml", "optim.hold=7"])
    assert (config.data.name, config.seed) == ("synthetic", 4)
    assert (config.optim.lr, config.optim.hold) == (0.01, 7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extends: mine.yaml", "extends itself"),
        ("seed: [", "Cannot read"),
        ("- seed", "must map keys"),
        ("extends: quickstart\ndata: {horizn: 3}", "data.horizon"),
        ("seed: 1", "model.name"),
    ],
)
def test_a_broken_recipe_is_explained(tmp_path, capsys, text, expected):
    (tmp_path / "mine.yaml").write_text(text)
    assert main(["run", f"conf={tmp_path}/mine.yaml"]) == 2
    assert expected in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    ["007", "1.10", "1e3", "no", "a #b", "a=b", "[x]", "${oc.env:HOME}", "${", "\\${a}", "é"],
)
def test_text_stays_text_through_a_saved_config(tmp_path, text):
    config = load_config(["conf=quickstart", f"wandb.group={text}"])
    assert config.wandb.group == text
    (tmp_path / "config.yaml").write_text(as_yaml(config), encoding="utf-8")
    assert load_config([f"conf={tmp_path}/config.yaml"]) == config


def test_listing_and_mistakes_need_no_torch():
    script = (
        "import sys; from tsrep.cli import main\n"
        "print(main(['list']), main(['run', 'conf=quickstart', 'sead=1']), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert printed[-3:] == ["0", "2", "False"]
    assert {"forecast/autoformer", "autoformer", "ETTh1"} <= set(printed)
