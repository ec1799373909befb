import json

import pytest

from driftctl.source.notebooks import notebook_code

CELLS = [
    {"cell_type": "markdown", "source": ["import prose\n"]},
    {"cell_type": "code", "metadata": {"source": "a file"}, "source": ["import shop\n", "if shop:\n", "    !ls\n"]},
    {"cell_type": "code", "source": "shop.total()"},
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_code_keeps_the_line_numbers_of_the_file(line_end):
    text = json.dumps({"cells": CELLS}, indent=1).replace("\n", line_end)
    pairs = zip(notebook_code(text).decode().splitlines(), text.splitlines(), strict=False)
    assert [(code, saved.strip()) for code, saved in pairs if code] == [
        ("import shop", r'"import shop\n",'),
        ("if shop:", r'"if shop:\n",'),
        ("    pass", r'"    !ls\n"'),
        ("shop.total()", '"source": "shop.total()"'),
    ]


def test_a_notebook_on_one_line_has_all_its_code():
    assert notebook_code(json.dumps({"cells": CELLS})) == b"import shop\nif shop:\n    pass\nshop.total()\n"


def test_another_kernel_has_no_python():
    assert notebook_code(json.dumps({"cells": CELLS, "metadata": {"kernelspec": {"language": "R"}}})) == b""
