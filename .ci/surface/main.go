// Surface prints the Go API of the module in the current directory as one package, for apidiff.
//
// agent.Tool becomes Agent_Tool. A type under internal/ that the API exposes, through an alias, a
// field or a signature, is declared under an unexported name. apidiff lets such a type be renamed,
// and holds it to its fields and methods: exactly what a user of the module can tell.
package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/reckon/reckon/"

// unobtainable are the internal types that the API takes and never gives. No user has a value of
// one, so their fields and methods are left out.
var unobtainable = []string{
	module + "internal/engine.Engine",
	module + "internal/durable/store.Run",
	module + "internal/store.Run", // its name in release 1
}

func main() {
	s := &surface{declared: map[types.Object]bool{}, packages: map[string]*types.Package{}, imports: map[string]string{}}
	public, err := loadPublic()
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range public {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				s.nameOf(p.Scope().Lookup(name))
			}
		}
	}
	for i := 0; i < len(s.queue); i++ { // a declaration may add to the queue
		s.declare(s.queue[i])
	}
	fmt.Println("package surface")
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		fmt.Printf("import %s %q\n", s.imports[path], path)
	}
	fmt.Print(s.body.String())
}

// loadPublic returns the packages that another module can import.
func loadPublic() ([]*types.Package, error) {
	libraries, err := goList("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	if err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(libraries, isInternal)
	files, err := goList(append([]string{"-export", "-f", "{{.Export}}"}, paths...)...)
	if err != nil {
		return nil, err
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[slices.Index(paths, path)])
	})
	var public []*types.Package
	for _, path := range paths {
		p, err := compiled.Import(path)
		if err != nil {
			return nil, err
		}
		public = append(public, p)
	}
	return public, nil
}

func goList(args ...string) ([]string, error) {
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return strings.Fields(string(output)), err
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// surface is the package that is being written.
type surface struct {
	queue    []types.Object
	declared map[types.Object]bool
	// packages are those that a type has mentioned, and imports the names of other modules', by path.
	packages map[string]*types.Package
	imports  map[string]string
	body     bytes.Buffer
}

var punctuation = regexp.MustCompile(`\W`)

// nameOf returns the name that one of the module's objects has here, and sees that it is declared.
func (s *surface) nameOf(object types.Object) string {
	if !s.declared[object] {
		s.declared[object] = true
		s.queue = append(s.queue, object)
	}
	path := object.Pkg().Path()
	name := punctuation.ReplaceAllString(strings.TrimPrefix(path, module), "_") + "_" + object.Name()
	if isInternal(path) || !object.Exported() {
		return name
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

var (
	qualifiedName = regexp.MustCompile(`«([^»]+)»\.(\w+)`)
	// resultName matches the name that the compiler gives to some results that have none.
	resultName = regexp.MustCompile(`#rv\d+`)
)

// spell writes a type in this package's names.
func (s *surface) spell(t types.Type) string {
	written := types.TypeString(t, func(p *types.Package) string {
		s.packages[p.Path()] = p
		return "«" + p.Path() + "»"
	})
	written = resultName.ReplaceAllString(written, "_")
	return qualifiedName.ReplaceAllStringFunc(written, func(qualified string) string {
		match := qualifiedName.FindStringSubmatch(qualified)
		path := match[1]
		name := match[2]
		if strings.HasPrefix(path, module) {
			return s.nameOf(s.packages[path].Scope().Lookup(name))
		}
		s.imports[path] = punctuation.ReplaceAllString(path, "_")
		return s.imports[path] + "." + name
	})
}

func (s *surface) line(format string, args ...any) { fmt.Fprintf(&s.body, format+"\n", args...) }

func (s *surface) declare(object types.Object) {
	name := s.nameOf(object)
	switch object := object.(type) {
	case *types.Const:
		if basic, ok := object.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			s.line("const %s = %s", name, object.Val().ExactString())
		} else {
			s.line("const %s %s = %s", name, s.spell(object.Type()), object.Val().ExactString())
		}
	case *types.Var:
		s.line("var %s %s", name, s.spell(object.Type()))
	case *types.Func:
		s.line("func %s%s { panic(0) }", name, s.signature(object.Type()))
	case *types.TypeName:
		s.declareType(name, object)
	}
}

func (s *surface) signature(t types.Type) string { return strings.TrimPrefix(s.spell(t), "func") }

func (s *surface) declareType(name string, object *types.TypeName) {
	if alias, ok := object.Type().(*types.Alias); ok {
		s.line("type %s = %s", name, s.spell(alias.Rhs()))
		return
	}
	if slices.Contains(unobtainable, object.Pkg().Path()+"."+object.Name()) {
		s.line("type %s struct{}", name)
		return
	}
	t := object.Type()
	if structure, ok := t.Underlying().(*types.Struct); ok {
		s.line("type %s struct {", name)
		s.declareFields(structure)
		if !types.Comparable(t) {
			s.line("_ func()")
		}
		s.line("}")
	} else {
		s.line("type %s %s", name, s.spell(t.Underlying()))
	}
	s.declareMethods(name, t)
}

// declareFields writes promoted fields out, since an embedded type's name is another here.
func (s *surface) declareFields(structure *types.Struct) {
	for field := range structure.Fields() {
		if field.Exported() {
			s.line("%s %s", field.Name(), s.spell(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			s.declareFields(inner)
		}
	}
}

// declareMethods writes none for an interface, since a pointer to one has no methods.
func (s *surface) declareMethods(name string, t types.Type) {
	ofValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		receiver := name
		if ofValue.Lookup(nil, method.Obj().Name()) == nil {
			receiver = "*" + name
		}
		s.line("func (%s) %s%s { panic(0) }", receiver, method.Obj().Name(), s.signature(method.Type()))
	}
}
