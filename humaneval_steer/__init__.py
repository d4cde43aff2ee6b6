"""Steer a language model, then show that people perceive the change."""

from typing import TYPE_CHECKING, Any

from humaneval_steer.errors import UserError

if TYPE_CHECKING:
    from humaneval_steer.stats.triplets.estimator import CrowdKernel
    from humaneval_steer.study import Study

__version__ = "0.3.0"
__all__ = ["CrowdKernel", "Study", "UserError", "__version__"]


def __getattr__(name: str) -> Any:
    # Lazy, so that importing one layer does not load the others.
    if name == "Study":
        from humaneval_steer.study import Study

        return Study
    if name == "CrowdKernel":
        from humaneval_steer.stats.triplets.estimator import CrowdKernel

        return CrowdKernel
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
