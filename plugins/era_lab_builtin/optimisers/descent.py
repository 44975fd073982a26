"""What the methods that search along a line have in common."""

import math

from era_lab.plugin import (
    Options,
    Run,
    Stop,
    Vector,
    combine,
    compiled,
    copy,
    dot,
    norm,
    option,
    scale,
)


class Guessing(Options):
    guess: bool = option(
        True, "Guess each search's first length from the last fall. Shepherd 1995 always tries 1."
    )


@compiled
def restarted(run: Run, s: Vector, g: Vector, is_due: bool) -> bool:
    """Set s to steepest descent if that is due, if s is not downhill or if the last search failed.

    Call it after a search. Source: Shepherd 1995, section 3.2.6.
    """
    is_sound = run.is_downhill(g, s) and run.step_length > 0.0
    if is_sound and not is_due:
        return False
    run.count_reset(is_due)
    scale(s, -1.0, g)
    return True


@compiled
def search(
    run: Run, w: Vector, g: Vector, s: Vector, y: Vector, error: float, first: float, age: int
) -> float:
    """Search along s, and leave the change of gradient in y. `age` is 0 for steepest descent."""
    copy(y, g)
    error = run.line_search(w, g, s, error, first)
    combine(y, 1.0, g, -1.0, y)
    if run.step_length == 0.0 and age == 0:  # there is no other direction to fall back on
        run.end_stage(Stop.STALLED)
    return error


@compiled
def guessed_length(g: Vector, s: Vector, fall: float) -> float:
    """Return the minimum along s of the parabola that would repeat the last fall in the error.

    Without a last fall, return the length that moves the weights by 1.
    """
    length = -2.0 * fall / dot(g, s) if fall > 0.0 else 1.0 / norm(s)
    return length if 0.0 < length < math.inf else 1.0
