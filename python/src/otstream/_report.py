"""The result of an evaluation."""

import html
import os
from dataclasses import dataclass
from typing import Any

from ._files import write_atomically


@dataclass(frozen=True, repr=False)
class Report:
    """What `evaluate` found. A notebook shows its page, and `print` its verdict."""

    figures: dict[str, Any]
    """All that `otstream evaluate --json` prints."""
    html: str
    """The page that `otstream evaluate --html` writes."""

    @property
    def outcome(self) -> str:
        """A code for scripts, such as "helps" or "harms". Only "helps" and "ties_z_score" are good news."""
        return str(self.figures["outcome"])

    @property
    def verdict(self) -> str:
        """The outcome in words, with its figures."""
        return str(self.figures["verdict"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        write_atomically(path, self.html.encode())

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook, and the notebook's out of the page.
        frame = 'sandbox="" title="otstream evaluate" style="width:100%;height:44em;border:0;resize:vertical"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'
