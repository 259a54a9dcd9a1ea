"""Finds recipes, bundled or by path, and follows what they extend."""

from pathlib import Path

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from tsrep.errors import UsageError, unknown

_PACKAGE = Path(__file__).parents[1]
# The wheel carries conf/ inside the package, and a checkout has it alongside.
_BUNDLED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def bundled_recipes() -> dict[str, Path]:
    """Returns the files of the recipes that come with tsrep, by name."""
    files = sorted(_BUNDLED.rglob("*.yaml"))
    return {file.relative_to(_BUNDLED).with_suffix("").as_posix(): file for file in files}


def read_recipe(name: str) -> list[DictConfig]:
    """Returns the recipe and those that it extends, the most basic first."""
    chain: dict[Path, DictConfig] = {}
    folder = Path()
    while True:
        file = _find(name, folder)
        if file in chain:
            raise UsageError(f"The recipe {file} extends itself.")
        chain[file] = _read_saved(file) if file.name == "config.yaml" else _read(file)
        if (parent := chain[file].pop("extends", None)) is None:
            return list(chain.values())[::-1]
        name, folder = str(parent), file.parent


def _find(name: str, folder: Path) -> Path:
    bundled = bundled_recipes()
    if name in bundled:
        return bundled[name]
    file = folder / Path(name).expanduser()
    if file.is_file():
        return file.resolve()
    if file.suffix in (".yaml", ".yml"):
        raise UsageError(f"There is no file {file}.\nBundled recipes: {', '.join(bundled)}")
    raise unknown("recipe", name, bundled)


def _read_saved(file: Path) -> DictConfig:
    """Reads a config.yaml, with the checks that it needs if it is a run's own."""
    from tsrep.folder import FRAME_NAME, RunFolder  # which is slow to import

    RunFolder(file.parent).check_whole(file.name)  # half of it would pass for a recipe
    recipe = _read(file)
    # A DataFrame's copy moves with the folder of the run, or of its job.
    name = Path(str(OmegaConf.select(recipe, "data.path"))).name
    for folder in map(RunFolder, reversed(file.parents[:2])):
        if name.startswith(FRAME_NAME) and (folder.data / name).is_file():
            recipe.data.path = str(folder.data / name).replace("${", "\\${")
    return recipe


def _read(file: Path) -> DictConfig:
    try:
        # Given bytes, YAML reads the encoding from the file.
        with file.open("rb") as stream:
            recipe = OmegaConf.load(stream)
    except (OSError, YAMLError, OmegaConfBaseException) as error:
        raise UsageError(f"Cannot read the recipe {file}: {error}") from error
    if not isinstance(recipe, DictConfig):
        raise UsageError(f"The recipe {file} must map keys to values, such as 'seed: 1'.")
    return recipe
