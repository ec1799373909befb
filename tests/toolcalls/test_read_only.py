import pytest

from driftctl.model.calls import ToolUse
from driftctl.toolcalls.read_only import is_read_only


@pytest.mark.parametrize(
    "command",
    [
        "cd src && grep -rn 'a > b; $(x)' . 2>/dev/null | head -5",
        'rg "def \\w+" 2>&1',
        "git diff HEAD~1 -- '*.py'; git status",
        "sed -n '1,80p' a.py",
        "find . -name '*.py' | wc -l",
    ],
)
def test_plain_reads(command):
    assert is_read_only(ToolUse("Bash", {"command": command}))


@pytest.mark.parametrize(
    "command",
    [
        *("cat a > b", "cat a >/dev/null.txt", "cat <<E\nx\nE", "echo $(rm a)", 'echo "`rm a`"', "cat <(rm a)"),
        *("ls\nrm a", "ls & rm a", "ls | tee a", "ls | xargs rm", "./cat a", "X=1 ls", "cat 'a", "ls # '\nrm a # '"),
        *("find . -delete", "find . '-exec' rm", "sed -i s/a/b/ a", "sed -n 1p a -i", "sed -n 'w b' a", "sort -o a a"),
        *("git checkout a", "git diff --output=a", "git -c core.pager=x log", "rg --pre x y", "pytest"),
        *('find . "-del\\\nete"', "find . -del\\\nete", "ls >\n/dev/null", "ls 2>&1x", "(ls)", "find . -{delete,}"),
    ],
)
def test_anything_else_may_write(command):
    assert not is_read_only(ToolUse("Bash", {"command": command}))


def test_an_unknown_tool_may_write():
    assert (
        is_read_only(ToolUse("Read"))
        and not is_read_only(ToolUse("mcp__files__read"))
        and not is_read_only(ToolUse("Bash"))
    )
