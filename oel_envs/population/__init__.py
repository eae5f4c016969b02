"""What POET takes as given: solvers that train one agent on one level, and the bookkeeping of many such pairs."""

from oel_envs.population.arguments import SolverArgs
from oel_envs.population.es import EvolutionStrategy, centred_ranks
from oel_envs.population.pairs import Pair, Population
from oel_envs.population.ppo import ProximalPolicy
from oel_envs.population.solver import Job, Solver

__all__ = ["EvolutionStrategy", "Job", "Pair", "Population", "ProximalPolicy", "Solver", "SolverArgs", "centred_ranks"]
