"""The examples in the manual run as they stand. Each asserts its own results."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["api.md", "from-torch.md"], ids="{}-cpu-or-cuda".format)
def test_examples(page, served):
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.M)
    exec(compile("\n".join(blocks), page, "exec"), {})
    assert served
