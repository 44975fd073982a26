"""A NARX network on a user's record, for the lab's optimisers and strategies."""

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.native.fingerprint import fingerprint
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.structure import Structure, lagged
from era_lab.network.recurrent.task import LONGEST_HORIZON, SimulationTask, guards


class Narx(SimulationTask):
    """Half the mean square by which a free run misses y, with every signal standardised.

    Args:
        u: The inputs, a row for each sample, or None.
        y: The outputs. NaN marks a gap, here and in u.
        lags: The past outputs that the network sees. It sees one more of each input.
        hidden: Its hidden units, beside a linear path.
        delay: The inputs' dead time.
        horizon: The samples after which a run starts again from measured outputs. By default the
            whole record, up to 4,096.
        test: Another pair (u, y). The error of a free run on it is the `test_error`.
    """

    def __init__(
        self,
        u: ArrayLike | None,
        y: ArrayLike,
        lags: int = 2,
        hidden: int = 4,
        *,
        delay: int = 0,
        horizon: int = LONGEST_HORIZON,
        test: tuple[ArrayLike | None, ArrayLike] | None = None,
    ) -> None:
        if min(lags, horizon) < 1 or min(hidden, delay) < 0:
            raise InputError(
                "lags and horizon must be at least 1, and hidden and delay at least 0."
            )
        self._given = given = _columns(u, y)
        if not all((np.fmin.reduce(part) < np.fmax.reduce(part)).all() for part in given):
            raise InputError("Every input and output must vary.")
        counts = [part.shape[1] for part in given]
        structure = Structure(
            counts[1], lagged(counts[1], lags, [delay] * counts[0], lags + 1), hidden
        )
        records = self._records(given, structure)
        super().__init__(
            Simulator(structure, records.output_scale, *guards(records)), records, horizon
        )
        self._test = None
        if test is not None:
            other = self._records(_columns(*test), structure)
            self._test = SimulationTask(self.simulator, other, LONGEST_HORIZON)
        self._eased: dict[int, SimulationTask] = {self.horizon: self}

    def eased(self, range_: float) -> SimulationTask:
        """The horizon grows geometrically, from one step at a range of 0."""
        horizon = round(self.horizon**range_)
        if horizon not in self._eased:
            self._eased[horizon] = SimulationTask(self.simulator, self.records, horizon)
        return self._eased[horizon]

    def test_error(self, w: Vector) -> float | None:
        return None if self._test is None else self._test.error(w)

    def checksum(self) -> str:
        data = self._given, self._test and self._test.records.signals
        return fingerprint(
            (type(self), Simulator, data, repr(self.simulator.structure), self.horizon)
        )

    def _records(self, signals: tuple[Matrix, Matrix], structure: Structure) -> Records:
        if [part.shape[1] for part in signals] != [part.shape[1] for part in self._given]:
            raise InputError("The test record must have the same inputs and outputs.")
        u, y = (
            (part - np.nanmean(like, axis=0)) / np.nanstd(like, axis=0)
            for part, like in zip(signals, self._given, strict=True)
        )
        records = Records.of(u, y)
        if not len(records.pieces(structure.reach, 1).start):
            raise InputError(f"The record is too short to look back {structure.reach} samples.")
        return records


def _columns(u: ArrayLike | None, y: ArrayLike) -> tuple[Matrix, Matrix]:
    try:
        outputs = np.column_stack([np.asarray(y, np.float64)])
        inputs = outputs[:, :0] if u is None else np.column_stack([np.asarray(u, np.float64)])
    except (TypeError, ValueError) as error:
        raise InputError(f"u and y must hold numbers: {error}") from None
    is_shaped = inputs.ndim == outputs.ndim == 2 and len(inputs) == len(outputs) and outputs.size
    if not is_shaped or np.isinf(inputs).any() or np.isinf(outputs).any():
        raise InputError("u and y must have equally many rows, of finite numbers or NaN.")
    return inputs, outputs
