from textual.content import Content
from textual.widgets import Static

from era_lab.text import plain

Phrase = str | tuple[str, str]  # perhaps with its style


class Words(Static):
    """Text that is never markup, and costs nothing while it stays the same."""

    _shown: object = None

    def show(self, *parts: Phrase) -> None:
        if parts != self._shown:
            self._shown = parts
            safe = (plain(p) if isinstance(p, str) else (plain(p[0]), p[1]) for p in parts)
            height = self.styles.height
            self.update(Content.assemble(*safe), layout=height is None or height.is_auto)
