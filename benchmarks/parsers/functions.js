// Lists functions with the TypeScript compiler. See function_restore.py for the format.
const ts = require("typescript");

require("readline").createInterface({ input: process.stdin }).on("line", (path) => {
  const file = ts.createSourceFile(path, ts.sys.readFile(path), ts.ScriptTarget.Latest, true);
  const line = (offset) => file.getLineAndCharacterOfPosition(offset).line + 1;
  const visit = (node, owner) => {
    const value = node.initializer ?? node;
    const name = node.name?.getText().replace(/\s+/g, " ");
    if (!ts.isFunctionLike(value)) return ts.forEachChild(node, (it) => void visit(it, name ? `${owner}.${name}` : owner));
    if (!value.body || !(name || ts.isConstructorDeclaration(node))) return;
    const role = (ts.isSetAccessor(node) ? " set" : "") + (ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Static ? " static" : "");
    const lines = [node.getStart(), (node.name ?? node).getStart(), node.end].map(line);
    console.log([owner + role, name ?? "constructor", "", ...lines].join("\t"));
  };
  visit(file, "");
  console.log(file.parseDiagnostics.length ? "error" : "ok");
});
