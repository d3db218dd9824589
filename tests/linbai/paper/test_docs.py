import re

import pytest

from tests.support.data import REPOSITORY


@pytest.mark.parametrize(("page", "printed"), [("paper.md", "\nTrue\n"), ("simulate.md", " (0.")])
def test_the_python_example_runs(page, printed, capsys):
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, {})
    assert printed in capsys.readouterr().out
