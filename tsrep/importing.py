"""Imports the user's own code, named as `FILE.py` or as a module."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from tsrep.errors import UsageError


def import_code(where: str, key: str) -> ModuleType:
    is_file = where.endswith(".py")
    if is_file and not Path(where).is_file():
        raise UsageError(f"There is no file {where} for {key}.")
    # As for a script, the code may import what lies beside it.
    if (folder := str(Path(where).parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        if not is_file:
            return import_module(where)
        spec = spec_from_file_location(f"tsrep_model_{Path(where).stem}", where)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise UsageError(f"Cannot import {where} for {key}: {error}.") from error
    return module
