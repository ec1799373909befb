import json

RATES = "def rate():\n    return 1\n"


def test_undo_warns_of_an_import_that_it_breaks_and_goes_ahead(project):
    project.step({"rates.py": RATES})
    project.step({"rates.py": "TAX = 2\n" + RATES})
    project.write({"cart.py": "import os\nfrom rates import TAX, rate\nfrom rates import NEVER\n"})  # In no step yet.
    planned = project.ctl("undo", 2, "--dry-run", "--json")
    assert json.loads(planned.stdout)["broken_imports"] == [
        {"path": "cart.py", "line": 2, "module": "rates", "name": "TAX", "origin": "rates.py"}
    ]
    assert b"cart.py:2 still imports TAX from rates.py, which is now gone." in project.ctl("undo", 2).stderr
    assert project.read("rates.py") == RATES
    assert project.json("undo")["broken_imports"] == []


def test_undoing_a_range_or_a_prompt_reports_too(project):
    project.step({"rates.py": RATES})
    project.write({"notes.txt": "x\n"})
    project.ctl("snapshot", "--request", "Add the tax")
    project.step({"tax.py": "TAX = 2\n"})
    project.write({"cart.py": "import tax\n"})
    project.ctl("snapshot", "--request", "Use it in the cart")
    for selection in (["2-3"], ["--prompt", 1]):
        found = project.json("undo", *selection, "--dry-run")["broken_imports"]
        assert [(it["path"], it["origin"]) for it in found] == [("cart.py", "tax.py")]


def test_a_function_that_takes_back_its_old_name_breaks_imports_of_the_new_one(project):
    body = "(items):\n    kept = [it.price * it.count for it in items]\n    return round(sum(kept), 2)\n"
    project.step({"shop.py": "def total" + body})
    project.step({"shop.py": "def amount" + body, "cart.py": "from shop import amount\n"})
    found = project.json("restore", "--step", 1, "--function", "total")["broken_imports"]
    assert [(it["path"], it["name"]) for it in found] == [("cart.py", "amount")]


def test_a_failure_of_the_check_does_not_fail_the_restore(project):
    def break_the_resolver():
        from driftctl.source.modules import broken

        broken._Search = None

    project.step({"rates.py": RATES})
    project.step({"rates.py": "TAX = 2\n"})
    done = project.ctl("restore", "--step", 1, env={"DRIFTCTL_DEBUG": ""}, prepare=break_the_resolver)
    assert b"Could not check for broken imports" in done.stderr
    assert project.read("rates.py") == RATES
