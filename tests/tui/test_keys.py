"""Keys that arrive in one burst, as from a fast typist or a paste, act in their order."""

from textual import events


def burst(user, *parts):
    """A list holds the names of keys, and text is typed."""
    for part in parts:
        if isinstance(part, events.Paste):
            user.app.post_message(part)
            continue
        for key in part:
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))


def test_text_follows_the_key_that_opens_its_field(visit):
    @visit
    async def _(user):
        await user.press("o", see="bundled era-xor")
        burst(user, ["slash"], "quite", events.Paste(" new"))
        await user.until(lambda: getattr(user.app.focused, "value", "") == "quite new")


def test_text_follows_the_key_that_clears_its_field(visit):
    @visit
    async def _(user):
        burst(user, "f", "old", ["ctrl+u"], "new", ["backspace"], "xt")
        await user.until(lambda: getattr(user.app.focused, "value", "") == "next")


def test_text_follows_the_key_that_opens_a_dialogue(visit, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n" + "".join(f"{k},{2 * k}\n" for k in range(4)))

    @visit
    async def _(user):
        burst(user, "f", "table.csv", ["enter"])
        await user.see("Which column")
        await user.press("enter", see="Report")
        burst(user, "r", ["ctrl+u"], "mine.html", ["enter"])
        await user.until((tmp_path / "mine.html").exists)
