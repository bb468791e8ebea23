"""Question sets: the built-in ones, and those that operators write as CSV."""

from app.questions.loader import BUILT_IN, load_set, locate_set, set_name
from app.questions.versions import make_set

__all__ = ["BUILT_IN", "load_set", "locate_set", "make_set", "set_name"]
