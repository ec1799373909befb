import sys
import sysconfig
from pathlib import Path

from fixtures.demo import play

README = Path(__file__).parents[2] / "README.md"
PROGRAM = Path(sysconfig.get_path("scripts")) / "driftctl"


def test_the_demo_prints_what_the_readme_shows(project):
    scratch = project.base / "scratch"
    scratch.mkdir()

    done = project.run(sys.executable, play.__file__, "--driftctl", PROGRAM, env={"TMPDIR": str(scratch)})

    output = done.stdout.decode()
    assert play.OUTPUT_BLOCK.findall(README.read_text(encoding="utf-8")) == [output], "Run `make readme`."
    assert max(map(len, output.splitlines())) <= 80
    for sign in ("code-repeated", "├─○", "├─✗", "Undid prompt 4", "The commit is stopped"):
        assert sign in output
    assert not list(project.base.glob("*/*")), "It left files behind."


def test_a_missing_program_is_named(project):
    done = project.run(sys.executable, play.__file__, "--driftctl", "no-such-driftctl", status=2)

    assert b"no-such-driftctl was not found" in done.stderr


def test_an_update_replaces_only_the_demo_block(tmp_path):
    page = "```console\nkept\n```\n<!-- demo -->\n```console\n{}```\nafter\n```\nkept\n```\n"
    readme = tmp_path / "README.md"
    readme.write_text(page.format("old\n"))

    play.update(readme, "new \\1\n")

    assert readme.read_text() == page.format("new \\1\n")
