"""A policy as an ONNX model, from raw observations to the environment's actions."""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from oel_envs.agents.distributions import Categorical
from oel_envs.agents.fast.mlp import MLP, NORM_EPSILON
from oel_envs.agents.features import BASE, Part
from oel_envs.agents.network import ActorCritic
from oel_envs.agents.off_policy.deterministic import CLIP, DeterministicPolicy, parts
from oel_envs.agents.policy import Policy
from oel_envs.errors import InputError

_OPSET, _EXAMPLE_BATCH = 18, 3
_OTHER_NAMES = "state", "noise", "action", "next_state"


def to_onnx(policy: Policy) -> onnx.ModelProto:
    """A model of one step for a batch of agents.

    Its inputs are `observation`, or one for each part of a `Dict`, and `state` if it remembers anything, which is zeros
    at an episode's start. Its outputs are `action` and `next_state`. It takes the likeliest action, unless it is given
    the optional input `noise`: uniform from 0 to 1 for each discrete choice, and otherwise standard normal.
    """
    network = policy.network
    step = _ActorCriticStep(network) if isinstance(network, ActorCritic) else _DirectStep(network)
    arrays = {_name_of(part): np.stack([part.space.sample()] * _EXAMPLE_BATCH) for part in network.features.parts}
    if len(arrays) < len(network.features.parts):
        raise InputError(f"two parts of the observation would be inputs of one name, among {', '.join(arrays)}")
    for name, size in (("state", step.state_size), ("noise", step.noise_size)):
        arrays |= {name: np.zeros((_EXAMPLE_BATCH, size), np.float32)} if size else {}
    model = _traced(step.eval(), arrays, ["action", "next_state"] if step.state_size else ["action"])
    if step.noise_size:  # An input is optional if it has an initializer. This one's single row serves any batch.
        none = np.full((1, step.noise_size), -1 if step.draws_choices else 0, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(none, "noise"))
    return model


def _name_of(part: Part) -> str:
    name = ".".join(map(str, part.path))
    is_clear = name and isinstance(part.path[0], str) and name not in _OTHER_NAMES
    return name if is_clear else f"observation.{name}".removesuffix(".")


def _traced(step: nn.Module, arrays: dict[str, np.ndarray], outputs: list[str]) -> onnx.ModelProto:
    (batch, draws), logger = torch.export.dims("batch", "draws"), logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It talks of packages that we do not use.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                step,
                (list(map(torch.from_numpy, arrays.values())),),
                input_names=list(arrays),
                output_names=outputs,
                dynamic_shapes=([{0: draws if name == "noise" else batch} for name in arrays],),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export this policy's own parts to ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        raise InputError("this policy's own parts fix the size of the batch: use x.shape[0] in place of len(x)")
    return model


class _Step(nn.Module):
    """What `Policy.act` does around a network."""

    state_size = noise_size = 0
    draws_choices = False

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.parts, self.space = network.features.parts, network.action_space
        self.distribution = copy.deepcopy(network.distribution).cpu()

    def features(self, observations: list[Tensor]) -> Tensor:
        """As `Features.write`."""
        columns = []
        for part, values in zip(self.parts, observations, strict=False):
            rows = values.reshape(values.shape[0], -1).float()
            rows = rows if part.offset is None else rows - _floats(part.offset)
            if part.choices is not None:
                owners = np.repeat(np.arange(len(part.choices)), part.choices.astype(int))
                choices = np.concatenate(list(map(np.arange, part.choices)))
                rows = (rows[:, torch.from_numpy(owners)] == _floats(choices)).float()
            elif part.scale is not None:
                rows = rows * _floats(part.scale)
            elif part.has_digits:
                sixteens = (rows / BASE).floor()
                rows = torch.cat([sixteens, rows - BASE * sixteens], 1)
            columns.append(rows)
        return torch.cat(columns, 1)

    def likeliest(self, outputs: Tensor) -> Tensor:
        if not isinstance(self.distribution, Categorical):
            return outputs
        return torch.stack([logits.argmax(1) for logits in outputs.split(self.distribution.sizes, 1)], 1).float()

    def for_env(self, actions: Tensor) -> Tensor:
        """As the distribution's own."""
        distribution, actions = self.distribution, actions.reshape(-1, *self.space.shape).double()
        if isinstance(distribution, Categorical):
            actions = actions + _doubles(distribution.start)
        else:
            actions = _doubles(distribution.centre) + _doubles(distribution.radius) * actions
            actions = actions.round() if distribution.is_whole else actions
            actions = actions.maximum(_doubles(self.space.low)).minimum(_doubles(self.space.high))
        return actions.to(torch.from_numpy(np.zeros(1, self.space.dtype)).dtype)


class _ActorCriticStep(_Step):
    """The state is the memory, the last action as chosen, and the steps for which that has been held."""

    def __init__(self, network: ActorCritic) -> None:
        super().__init__(network)
        config = network.config
        if config.trail:
            raise InputError("a policy that reads a trail cannot be exported: the trail is code of the environment's")
        self.network = copy.deepcopy(network).cpu()
        self.network.memory.is_fused = False
        self.draws_choices = isinstance(self.distribution, Categorical)
        self.noise_size = len(self.distribution.sizes) if self.draws_choices else self.distribution.size
        self._sizes = [network.memory.state_size, self.noise_size, 1]
        if network.memory.state_size or config.sees_last_action or config.action_repeat > 1:
            self.state_size = sum(self._sizes)

    def forward(self, inputs: list[Tensor]) -> Any:
        config, rows = self.network.config, self.features(inputs)
        state = inputs[-2] if self.state_size else rows.new_zeros(rows.shape[0], sum(self._sizes))
        memory, last, held = state.split(self._sizes, 1)
        keep = (held > 0).float()
        if config.sees_last_action:
            rows = torch.cat([rows, keep * self._as_features(last)], 1)
        outputs, _, next_memory = self.network(rows[None], memory, keep[None])
        actions = self._sample(outputs, _for_each(rows, inputs[-1]))
        if not self.state_size:
            return self.for_env(actions)
        is_holding = (held > 0) & (held < config.action_repeat)
        chosen = [next_memory] * bool(self._sizes[0]) + [actions, torch.ones_like(held)]
        state = torch.where(is_holding, torch.cat([state[:, :-1], held + 1], 1), torch.cat(chosen, 1))
        return self.for_env(state[:, self._sizes[0] : -1]), state

    def _sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        if not self.draws_choices:
            return outputs + noise * self.distribution.log_std.exp()
        drawn = [
            (logits.softmax(1).cumsum(1)[:, :-1] <= draws).float().sum(1)
            for logits, draws in zip(outputs.split(self.distribution.sizes, 1), noise.split(1, 1), strict=True)
        ]
        return torch.where(noise < 0, self.likeliest(outputs), torch.stack(drawn, 1))

    def _as_features(self, actions: Tensor) -> Tensor:
        if not self.draws_choices:
            return actions.clamp(-1, 1)
        choices = zip(actions.split(1, 1), self.distribution.sizes, strict=True)
        return torch.cat([choice == torch.arange(size).float() for choice, size in choices], 1).float()


class _DirectStep(_Step):
    """Of an evolved policy, whose outputs are its actions."""

    def __init__(self, network: MLP | DeterministicPolicy) -> None:
        super().__init__(network)
        self._normaliser, self._noise = None, 0.0
        if isinstance(network, MLP):
            self.layers, self._noise = _layers_of(network), network.config.action_noise
            self.noise_size = self.distribution.size if self._noise else 0
        else:
            self.layers, self._normaliser = network.module(), network.normaliser

    def forward(self, inputs: list[Tensor]) -> Tensor:
        rows, seen = self.features(inputs), self._normaliser
        if seen is not None and seen.count:
            rows = ((rows - _floats(seen.mean)) * _floats(seen.scale)).clamp(-CLIP, CLIP)
        outputs = self.layers(rows)
        return self.for_env(
            self.likeliest(outputs + self._noise * _for_each(rows, inputs[-1]) if self._noise else outputs)
        )


def _for_each(rows: Tensor, noise: Tensor) -> Tensor:
    """The noise has a row for each of `rows`, or one for all."""
    return noise.index_select(0, torch.arange(rows.shape[0]) * (torch.full([], noise.shape[0]) > 1))


def _layers_of(network: MLP) -> nn.Module:
    layers = nn.Sequential()
    arrays = map(_floats, parts(network.weights, [shape for layer in network.shapes for shape in layer]))
    for _, (inputs, outputs), *norm_shapes in network.shapes:
        layers.append(linear := nn.Linear(inputs, outputs))
        linear.bias.data, linear.weight.data = next(arrays), next(arrays).T.contiguous()
        if norm_shapes:
            layers.append(norm := nn.LayerNorm(outputs, NORM_EPSILON))
            norm.weight.data, norm.bias.data = next(arrays), next(arrays)
        layers.append(nn.Tanh())
    return layers


def _floats(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))


def _doubles(array: Any) -> Tensor:
    return torch.from_numpy(np.array(array, np.float64))
