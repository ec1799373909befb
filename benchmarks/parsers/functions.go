// Lists functions with go/parser. See function_restore.py for the format.
package main

import (
	"bufio"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
)

func main() {
	for paths := bufio.NewScanner(os.Stdin); paths.Scan(); {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, paths.Text(), nil, 0)
		if err != nil {
			fmt.Println("error")
			continue
		}
		for _, declaration := range file.Decls {
			if it, ok := declaration.(*ast.FuncDecl); ok && it.Body != nil {
				owner, start := "", files.Position(it.Pos()).Line
				if it.Recv != nil {
					owner = strings.TrimPrefix(types.ExprString(it.Recv.List[0].Type), "*")
				}
				fmt.Printf("%s\t%s\t\t%d\t%d\t%d\n", owner, it.Name, start, start, files.Position(it.End()).Line)
			}
		}
		fmt.Println("ok")
	}
}
