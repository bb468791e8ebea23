"""What the team has asked of the gate."""

from dataclasses import dataclass

SYMMETRY_THRESHOLD = 0.15


@dataclass(frozen=True, slots=True)
class Policy:
    #: Whether warnings about symmetry and unsettled prompts block.
    strict: bool = False
    #: The greatest fall in a class's symmetry that goes without a warning.
    symmetry_threshold: float = SYMMETRY_THRESHOLD
    approving: bool = False
