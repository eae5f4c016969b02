"""Policy networks and PPO, for any mix of image, vector and dict observations and discrete or continuous actions."""

from oel_envs.errors import require_extra

require_extra("train")

from oel_envs.agents.acting import Actor, Rollout  # noqa: E402
from oel_envs.agents.fast.mlp import MLP, MLPActor, MLPConfig  # noqa: E402
from oel_envs.agents.network import ActorCritic, NetworkConfig, make_network, torch_seeded  # noqa: E402
from oel_envs.agents.policy import Policy  # noqa: E402
from oel_envs.agents.population import PopulationActor  # noqa: E402
from oel_envs.agents.ppo import PPO, PPOConfig, annealed, plain_path_reason  # noqa: E402
from oel_envs.agents.rollouts import Collector, Episodes  # noqa: E402
from oel_envs.agents.saved.training_on import TRAINING_ON_RATE, student_from  # noqa: E402
from oel_envs.agents.shards import merge_shards  # noqa: E402
from oel_envs.agents.suited import suited_settings  # noqa: E402
from oel_envs.agents.visit import Visit  # noqa: E402

__all__ = [
    "MLP",
    "PPO",
    "TRAINING_ON_RATE",
    "Actor",
    "ActorCritic",
    "Collector",
    "Episodes",
    "MLPActor",
    "MLPConfig",
    "NetworkConfig",
    "PPOConfig",
    "Policy",
    "PopulationActor",
    "Rollout",
    "Visit",
    "annealed",
    "make_network",
    "merge_shards",
    "off_policy",
    "plain_path_reason",
    "student_from",
    "suited_settings",
    "torch_seeded",
]
