"""Whether an object is the library's own and unchanged. Only then may a compiled twin stand in for its plain code."""

from typing import Any, TypeVar

from torch import nn

Class = TypeVar("Class", bound=type)
_METHODS: dict[type, dict[str, Any]] = {}
_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def stock(cls: Class) -> Class:
    """Remember the methods of a class that a twin was written for."""
    own = {name for base in cls.__mro__ if base not in (nn.Module, object) for name in vars(base)}
    _METHODS[cls] = {name: getattr(cls, name) for name in own if callable(getattr(cls, name, None))}
    return cls


def replaced_part(*wholes: Any) -> str | None:
    """The first subclass, replaced method or hook among these objects and their submodules, in a few words."""
    if any(getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS):
        return "every module has a hook"
    for whole in wholes:
        for part in whole.modules() if isinstance(whole, nn.Module) else [whole]:
            cls, attributes = type(part), vars(part)
            if cls not in _METHODS:
                return f"{cls.__name__} has no compiled twin"
            for name, method in _METHODS[cls].items():
                if name in attributes or getattr(cls, name) != method:
                    return f"{cls.__name__}.{name} is replaced"
            weights = attributes.get("_parameters", {}).values()
            if any(map(attributes.get, _HOOKS)) or any(getattr(weight, "_backward_hooks", None) for weight in weights):
                return f"{cls.__name__} has a hook"
    return None


for _layer in (nn.Sequential, nn.ModuleList, nn.Linear, nn.Conv2d, nn.LSTMCell, nn.LayerNorm, nn.ReLU, nn.Tanh):
    stock(_layer)
