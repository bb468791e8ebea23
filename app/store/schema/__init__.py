"""Every Table and Index. Importing this package fills `metadata`, which backups go by."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
