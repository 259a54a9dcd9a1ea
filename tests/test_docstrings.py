"""Every public name, and every key of a recipe, says what it is."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

from tsrep.config.explaining import keys_of
from tsrep.config.recipes import bundled_recipes

ROOT = Path(__file__).parents[1]
RECIPES = [name for name in bundled_recipes() if not name.startswith(("smoke/", "studies/"))]


def undocumented(file):
    """A method that overrides another need not repeat its docstring."""
    name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for node in public(ast.parse(file.read_text())):
        if not ast.get_docstring(node):
            yield f"{name}.{node.name}"
        if isinstance(node, ast.ClassDef):
            bases = getattr(import_module(name), node.name).__mro__[1:]
            for method in public(node):
                if not (ast.get_docstring(method) or any(method.name in vars(b) for b in bases)):
                    yield f"{name}.{node.name}.{method.name}"


def public(parent):
    definitions = (each for each in parent.body if isinstance(each, ast.FunctionDef | ast.ClassDef))
    return [each for each in definitions if not each.name.startswith("_")]


@pytest.mark.parametrize("part", sorted(each.stem for each in (ROOT / "tsrep").glob("[!_]*")))
def test_public_names_have_docstrings(part):
    files = [*ROOT.glob(f"tsrep/{part}/**/*.py"), *ROOT.glob(f"tsrep/{part}.py")]
    assert [name for file in files for name in undocumented(file)] == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_help_explains_every_key(recipe):
    keys = keys_of(recipe, {})
    assert "geometry.points" in [key.name for key in keys]
    assert [k.name for k in keys if not k.meaning and not k.name.startswith("trainer.")] == []


def test_the_help_gives_the_values_that_a_run_would_have():
    values = {key.name: key.value for key in keys_of("embed/tsne", {"joint.patience": "9"})}
    assert [values[f"joint.{key}"] for key in ("lr", "patience")] == ["0.001", "9"]
