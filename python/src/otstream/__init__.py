"""Map drifting sensor data back onto a model's training data, by optimal transport."""

from ._evaluate import evaluate
from ._mapper import Mapper
from ._report import Report

__all__ = ["Mapper", "Report", "evaluate"]
