"""Imports the user's own code, named as `FILE.py` or as a module."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of


def import_code(where: str, key: str) -> ModuleType:
    """Imports a `FILE.py` or a module. Errors mention `key`, the setting that named it."""
    is_file = where.endswith(".py")
    if is_file and not Path(where).is_file():
        raise UsageError(f"There is no file {where} for {key}.")
    # As for a script, the code may import what lies beside it.
    if (folder := str(Path(where).parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        if not is_file:
            return import_module(where)
        spec = spec_from_file_location(_module_name(where), where)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise UsageError(f"Cannot import {where} for {key}: {error}.") from error
    return module


def code_checksum(name: str) -> str | None:
    """Returns the checksum of the file that defines `FILE.py:name` or `module:name`.

    The code must have been imported already. Any other name gives None.
    """
    where, _, attribute = name.rpartition(":")
    if not where:
        return None
    module = sys.modules[_module_name(where)]
    if isinstance(code := getattr(module, attribute), type):  # which may have been imported there
        module = sys.modules[code.__module__]
    file = getattr(module, "__file__", None)
    return sha256_of(Path(file)) if file else None


def _module_name(where: str) -> str:
    return f"tsrep_model_{Path(where).stem}" if where.endswith(".py") else where
