"""scipy's distributions, without the rest of `scipy.special`.

That package loads all of numpy for its support of other array libraries, which would be a third of
abstat's start-up. Its compiled functions lie in one module that needs none of that.
"""

import importlib
import importlib.util
import sys
from types import ModuleType

_PACKAGE = "scipy.special"


def _compiled_functions() -> ModuleType:
    if _PACKAGE in sys.modules:
        return sys.modules[_PACKAGE]
    spec = importlib.util.find_spec(_PACKAGE)
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)  # whose own code is not run
    try:
        return importlib.import_module(f"{_PACKAGE}._ufuncs")
    finally:
        del sys.modules[_PACKAGE]  # so that whoever imports the package gets all of it


_functions = _compiled_functions()
fdtrc = _functions.fdtrc
ndtr = _functions.ndtr
stdtrit = _functions.stdtrit
