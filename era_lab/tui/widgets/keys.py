"""The footer of keys.

Textual's own rebuilds a widget for each key whenever the focus moves, which a user can feel.
"""

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

PALETTE = Binding("ctrl+p", "command_palette", "Commands", tooltip="Search all commands and themes")
HELP = "go('help')"  # the action


class Keys(Widget):
    ALLOW_SELECT = False
    _shown: tuple[Binding, ...] = ()

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, self._update)
        self._update()

    def _update(self, _: object = None) -> None:
        by_action: dict[str, Binding] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show:
                by_action.setdefault(active.binding.action, active.binding)
        shown = (*by_action.values(), PALETTE)
        if shown != self._shown:
            self._shown = shown
            self.refresh()

    def render(self) -> Content:
        """Drop the last keys that do not fit, but never the help, which lists them all."""
        keys = {
            binding.action: Content.assemble(
                (self.app.get_key_display(binding), "bold $text-accent"), f" {binding.description}"
            ).stylize(f"@click=press({place})")
            for place, binding in enumerate(self._shown)
        }
        spare = [action for action in keys if action != HELP]
        while (line := Content("  ").join(keys.values())).cell_length > self.size.width and spare:
            del keys[spare.pop()]
        return line

    def action_press(self, place: int) -> None:
        self.app.simulate_key(self._shown[place].key)
