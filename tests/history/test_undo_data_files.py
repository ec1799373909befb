"""`undo` merges a JSON, TOML, YAML or INI file only if each later change keeps its meaning."""

import pytest

DEV, PROD = "[dev]\ndebug = true\n", "\n[prod]\nworkers = 8\n"
JOB = "jobs:\n  - name: test\n    run: a\n"
SECOND_JOB = "  - name: deploy\n    run: b\n"


def undo_second(project, name, versions, **options):
    for text in versions:
        project.step({name: text})
    return project.ctl("undo", 2, **options)


@pytest.mark.parametrize(
    ("name", "versions", "reason"),
    [
        ("a.toml", (DEV, DEV + PROD, DEV + PROD + 'db = "prod"\n'), "another meaning"),
        ("setup.cfg", (DEV, DEV + PROD, DEV + PROD + "db = prod\n"), "another meaning"),
        (
            "Pipfile",
            ("[[s]]\na = 1\n", "[[s]]\na = 1\n[[s]]\na = 2\n", "[[s]]\na = 1\n[[s]]\na = 2\nb = 3\n"),
            "meaning",
        ),
        ("a.toml", ("[a]\nx = 1\n\n\ny = 1\n", "[b]\nx = 1\n\n\ny = 1\n", "[b]\nx = 1\n\n\ny = 1\n[a]\n"), "parse"),
        ("a.json", ('{\n"a": 1,\n"z": 0\n}\n', '{\n"z": 0\n}\n', '{\n"z": 0,\n"y": 0,\n"a": 2\n}\n'), "meaning"),
        ("tsconfig.json", ('// c\n{\n"a": 1\n\n}', "// c\n{\n\n}", '// c\n{\n\n"b": 2,\n}'), "parse"),
        ("a.json", ('{\n"a": 1,\n"b": 2\n}\n', '{\n"b": 2\n}\n', "{\n}\n"), "parse"),
        ("a.yml", ("a: 1\nb: 2\nc: 3\n", "a: &x 1\nb: 2\nc: 3\n", "a: &x 1\nb: 2\nc: *x\n"), "parse"),
        ("a.yaml", ("a: 1\nb: 2\n", "a: 1\nb: 2\n---\nc: 3\n", "a: 1\nb: 2\n---\nc: 3\nd: 4\n"), "another meaning"),
    ],
)
def test_a_merge_that_changes_the_meaning_is_refused(project, name, versions, reason):
    assert reason in undo_second(project, name, versions, status=3).stderr.decode()
    assert project.read(name) == versions[-1]


@pytest.mark.parametrize(
    ("name", "versions", "expected"),
    [
        ("a.toml", (DEV, DEV + PROD, "x = nan\n" + DEV + PROD), "x = nan\n" + DEV),
        (
            "a.toml",
            ("d = [\n1,\n3,\n]\n", "d = [\n1,\n2,\n3,\n]\n", "d = [\n1,\n2,\n3,\n4,\n]\n"),
            "d = [\n1,\n3,\n4,\n]\n",
        ),
        (
            "a.json",
            (
                '\ufeff{\r\n"a": 1,\r\n"b": 1\r\n}',
                '\ufeff{\r\n"a": 2,\r\n"b": 1\r\n}',
                '\ufeff{\r\n"a": 2,\r\n"b": 2\r\n}',
            ),
            '\ufeff{\r\n"a": 1,\r\n"b": 2\r\n}',
        ),
        ("a.json", ("// c\n[1,\n1]\n", "// c\n[2,\n1]\n", "// c\n[2,\n2]\n"), "// c\n[1,\n2]\n"),
        ("a.yml", ("- a: !Ref 1\n  b: 1\n", "- a: !Ref 2\n  b: 1\n", "- a: !Ref 2\n  b: 2\n"), "- a: !Ref 1\n  b: 2\n"),
        ("ci.yml", (JOB, JOB.replace("test", "lint"), JOB.replace("test", "lint") + SECOND_JOB), JOB + SECOND_JOB),
    ],
)
def test_changes_to_different_values_merge(project, name, versions, expected):
    undo_second(project, name, versions)

    assert project.read(name) == expected
