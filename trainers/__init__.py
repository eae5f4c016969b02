"""Single-file trainers. Each runs as a script, or as `oel train NAME`."""

import pkgutil


def trainer_names() -> list[str]:
    """A module with an underscore in its name, such as `poet_climb`, is a variant that its trainer calls."""
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg and "_" not in module.name]
