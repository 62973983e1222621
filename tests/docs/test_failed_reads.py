"""The manual's table of failed reads is the code's."""

from sweeper.decide.failed_reads import Read
from tests.harness.cli import ROOT


def row(read):
    words = {"hold": f"`{read.reason}`", "unchecked": f"unchecked `{read.check}`", "ignore": "taken as empty"}
    excused = "still not deleted" if read.excused == "hold" else words[read.excused]
    return f"| {read.what} | {words[read.forbidden]} | {words[read.failed]} | {excused} |"


def test_the_table_in_the_manual_has_exactly_the_rows_of_the_code():
    table = (ROOT / "docs/guards.md").read_text().partition("| The sweeper cannot read |")[2].partition("\n\n")[0]
    assert table.splitlines()[2:] == [row(read) for read in Read]
