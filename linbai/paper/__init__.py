"""Soare, Lazaric and Munos (2014), "Best-Arm Identification in Linear Bandits", piece by piece."""

from linbai.paper.adaptive import XYAdaptive2014
from linbai.paper.algorithms import build_paper_algorithm
from linbai.paper.baselines import FullyAdaptive, XYOracle
from linbai.paper.complexity import (
    h_lb,
    h_mab,
    information_lower_bound,
    m_star,
    n_star,
    theorem_1_bound,
)
from linbai.paper.designs import g_optimal_design, oracle_design, xy_design
from linbai.paper.directions import (
    all_directions,
    best_arm,
    best_directions,
    cone,
    gaps,
    in_cone,
    smallest_gap,
)
from linbai.paper.estimation import LeastSquares, adaptive_radius, fixed_radius, log_term, widths
from linbai.paper.greedy import greedy_allocation, greedy_g_optimal, greedy_oracle, greedy_xy
from linbai.paper.instance import paper_instance
from linbai.paper.static import GOptimal, XYStatic
from linbai.paper.stopping import Comparison, ConfidenceSet, empirical_winner, oracle_stops

__all__ = [
    "Comparison",
    "ConfidenceSet",
    "FullyAdaptive",
    "GOptimal",
    "LeastSquares",
    "XYAdaptive2014",
    "XYOracle",
    "XYStatic",
    "adaptive_radius",
    "all_directions",
    "best_arm",
    "best_directions",
    "build_paper_algorithm",
    "cone",
    "empirical_winner",
    "fixed_radius",
    "g_optimal_design",
    "gaps",
    "greedy_allocation",
    "greedy_g_optimal",
    "greedy_oracle",
    "greedy_xy",
    "h_lb",
    "h_mab",
    "in_cone",
    "information_lower_bound",
    "log_term",
    "m_star",
    "n_star",
    "oracle_design",
    "oracle_stops",
    "paper_instance",
    "smallest_gap",
    "theorem_1_bound",
    "widths",
    "xy_design",
]
