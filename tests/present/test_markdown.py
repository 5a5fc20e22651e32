import pytest
from markdown_it import MarkdownIt

from evals.present.blocks import Line
from evals.present.markdown import markdown


@pytest.mark.parametrize("text", ["1. first", "12) second", "2024.", "1.5 points", "- a", "# b"])
def test_a_line_of_markdown_stays_a_paragraph(text):
    assert MarkdownIt().render(markdown([[Line(text)]])) == f"<p>{text}</p>\n"
