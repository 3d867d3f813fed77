package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

const module = "github.com/reckon/reckon/"

// source finds in the code what reflection does not have: comments and constants.
type source struct {
	root     string
	packages map[string][]*ast.File
	err      error
}

// declarations yields the types and constants of the package that declares t.
func (s *source) declarations(t reflect.Type) iter.Seq[ast.Spec] {
	return func(yield func(ast.Spec) bool) {
		for _, file := range s.parse(t.PkgPath()) {
			for node := range ast.Preorder(file) {
				if spec, ok := node.(ast.Spec); ok && !yield(spec) {
					return
				}
			}
		}
	}
}

func (s *source) parse(importPath string) []*ast.File {
	dir, ours := strings.CutPrefix(importPath, module)
	if !ours || s.packages[dir] != nil {
		return s.packages[dir]
	}
	paths, _ := filepath.Glob(filepath.Join(s.root, dir, "*.go"))
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			s.packages[dir], s.err = append(s.packages[dir], file), errors.Join(s.err, err)
		}
	}
	return s.packages[dir]
}

func (s *source) comment(t reflect.Type, field string) string {
	for spec := range s.declarations(t) {
		if named, ok := spec.(*ast.TypeSpec); ok && named.Name.Name == t.Name() {
			for _, f := range named.Type.(*ast.StructType).Fields.List {
				if len(f.Names) > 0 && f.Names[0].Name == field {
					return f.Doc.Text()
				}
			}
		}
	}
	return ""
}

func (s *source) constants(t reflect.Type) (values []any) {
	for spec := range s.declarations(t) {
		constant, ok := spec.(*ast.ValueSpec)
		if !ok || len(constant.Values) != 1 {
			continue
		}
		kind, typed := constant.Type.(*ast.Ident)
		if literal, plain := constant.Values[0].(*ast.BasicLit); typed && plain && kind.Name == t.Name() {
			value, _ := strconv.Unquote(literal.Value)
			values = append(values, value)
		}
	}
	return values
}
