"""The files that `run`, `results` and `report` write, and how each knows its earlier output."""

from pathlib import Path

from era_lab.data.writing import FileKind, head, marked

JUNIT = marked("a JUnit file of era-lab's", rb'\A<\?xml.*\n<testsuites name="era-lab"')
RESULTS = {
    "csv": marked("a CSV file of results", rb"\A(experiment,scenario,title,|\s*\Z)"),
    "json": marked(
        "a JSON file of results",
        rb'\A(\{\s*"passed": \w+,\s*"(status|experiments)"|\[\s*(\{"experiment": |\]))',
    ),
    "markdown": marked(
        "a Markdown table of results", rb"\A(### .*\n\n)?[^#\n]*\n\n(\|.*\n\|.*---:|- ERROR )"
    ),
    "latex": marked("a LaTeX table of results", rb"\A\\begin\{table\}\n  \\centering\n"),
}


def _is_markdown(path: Path) -> bool:
    """Other programs add to a CI summary too, and GitHub's has no suffix."""
    text = head(path)
    is_named_so = path.suffix.lower() in ("", ".md", ".markdown")
    return b"\0" not in text and (is_named_so or text.startswith(b"## era-lab: "))


CI_SUMMARY = FileKind("a Markdown file", _is_markdown)
