"""Parameters, constraints and their encoding.

A *setting* (`params`) is a dict in the user's names and units. A *point* has one coordinate per parameter: a
value in [0, 1] for a number or an ordered choice, an index for an unordered choice, and NaN for an inactive
conditional parameter. The model takes a point's *features*, in which an unordered choice occupies several
columns.
"""

from bo_planner.space.candidates import Candidates
from bo_planner.space.conditions import Condition
from bo_planner.space.constraints import InputConstraint
from bo_planner.space.domain import Domain
from bo_planner.space.linear import Linear
from bo_planner.space.parameters import Choice, Float, Int, Parameter
from bo_planner.space.space import Space

__all__ = [
    "Candidates",
    "Choice",
    "Condition",
    "Domain",
    "Float",
    "InputConstraint",
    "Int",
    "Linear",
    "Parameter",
    "Space",
]
