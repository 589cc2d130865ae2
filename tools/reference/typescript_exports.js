// Prints the client's exports as JSON, each with the declaration that the compiler makes of it and its doc comment.
import { fileURLToPath } from "node:url";
import { format } from "prettier";
import ts from "typescript";

const client = fileURLToPath(new URL("../../clients/typescript", import.meta.url));
const { config } = ts.readConfigFile(`${client}/tsconfig.json`, ts.sys.readFile);
const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, client);
const program = ts.createProgram(fileNames, options);
const checker = program.getTypeChecker();

function declarationsIn(source) {
  let text = "";
  program.emit(source, (_, written) => (text = written), undefined, true);
  return ts.createSourceFile("emitted.d.ts", text, options.target, true).statements;
}

async function described(exported) {
  const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  const text = declarationsIn(symbol.declarations[0].getSourceFile())
    .filter((each) => (each.declarationList?.declarations[0] ?? each).name?.text === symbol.name)
    .map((each) => each.getText().replace(/^export /, ""))
    .join("\n");
  return {
    name: exported.name,
    kind: symbol.flags & ts.SymbolFlags.Class ? "class" : symbol.flags & ts.SymbolFlags.Value ? "value" : "type",
    declaration: (await format(text, { parser: "typescript", printWidth: 98 })).replace(/^declare /gm, "").trim(),
    comment: ts.displayPartsToString(symbol.getDocumentationComment(checker)),
  };
}

function exportsOf(name) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(`${client}/src/${name}.ts`));
  return Promise.all(checker.getExportsOfModule(module).map(described));
}

console.log(JSON.stringify({ index: await exportsOf("index"), react: await exportsOf("react") }));
