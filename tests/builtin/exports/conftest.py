import numpy as np
import pytest

from era_lab.host.registry import registry

PLUGIN = '''
import numpy as np
from era_lab.plugin import activation

@activation("every-operation", slope=lambda z, y: 1.0)
def every_operation(z):
    """All that a formula can hold, and each place where brackets matter."""
    smooth = np.sin(z) / (2.0 * (np.cos(-z) + 2.0)) - (np.tanh(z) - np.log(np.sqrt(z * z + 1.0)))
    kinked = -(np.clip(z, -0.5, np.inf) - -1.5) * (z > 0.25) - np.log1p(np.minimum(abs(z), 2.0))
    return smooth * -0.5 + kinked / 4 + 1.0 / (1.0 + np.exp(-10.0 * z))
'''


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """Install an activation that era-lab has never heard of."""
    (file := tmp_path_factory.mktemp("plugin") / "every_operation.py").write_text(PLUGIN)
    added = registry().add_file(file)
    assert not added.problems
    with np.errstate(over="ignore"):
        yield added.components[0].name
    registry().remove(added)
