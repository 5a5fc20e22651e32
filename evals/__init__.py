"""Evaluate and trace LLM agents. The public API is the names in `__init__.pyi`.

Each is imported when it is first used, so that the command line starts quickly.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
