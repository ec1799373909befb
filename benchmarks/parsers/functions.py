"""Lists functions with Python's `ast`. See function_restore.py for the format."""

import ast
import sys
from pathlib import Path


def walk(parent: ast.AST, owner: str) -> None:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            decorators = [ast.unparse(it).rpartition(".")[2] for it in node.decorator_list]
            role = [it for it in decorators if it in ("setter", "deleter", "overload")]
            variant = ast.unparse(node.args) if "overload" in role else ""
            start = min(it.lineno for it in (node, *node.decorator_list))
            print(f"{owner} {role}", node.name, variant, start, node.lineno, node.end_lineno, sep="\t")
        else:
            walk(node, f"{owner}.{node.name}" if isinstance(node, ast.ClassDef) else owner)


for path in sys.stdin:
    try:
        walk(ast.parse(Path(path.strip()).read_bytes()), "")
        print("ok", flush=True)
    except SyntaxError:
        print("error", flush=True)
