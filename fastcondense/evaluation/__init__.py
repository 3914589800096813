"""What condensing costs and saves, for each of several budgets."""

from fastcondense.evaluation.comparison import evaluate
from fastcondense.evaluation.report import Evaluation, Result

__all__ = ["Evaluation", "Result", "evaluate"]
