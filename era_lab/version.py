"""The release. It stands alone, so that any module may import it."""

__version__ = "0.3.0"
