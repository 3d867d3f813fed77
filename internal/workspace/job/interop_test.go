//go:build interop

package job

import (
	"path/filepath"
	"testing"
)

// The session's build cache starts empty, so this compiles much of the standard library.
func TestInteropGoTestWithDependenciesAndListenersWorksConfined(t *testing.T) {
	place := confinedPlace(t)
	place.Config = ForUser(Config{})
	write(t, place.Root+"/go.mod", "module m\ngo 1.24\nrequire github.com/google/go-cmp v0.7.0\n")
	write(t, place.Root+"/go.sum", ask("grep", "google/go-cmp v0.7.0", must(filepath.Abs("../../../go.sum")))+"\n")
	write(t, place.Root+"/m_test.go", `package m
import ("net/http"; "net/http/httptest"; "testing"; "github.com/google/go-cmp/cmp")
func Test(t *testing.T) {
	reply, err := http.Get(httptest.NewServer(http.NotFoundHandler()).URL)
	if err != nil || !cmp.Equal(reply.StatusCode, 404) { t.Fatal(err) }
}`)
	passes(t, place, "go test -vet=off .")
}

func TestInteropNpmTestWorksConfined(t *testing.T) {
	place := confinedPlace(t)
	need(t, place, "npm")
	write(t, place.Root+"/package.json", `{"scripts": {"test": "node --test"}}`)
	write(t, place.Root+"/a.test.js", `require("node:test")("a", () => require("fs").writeFileSync("ran", ""))`)
	passes(t, place, "npm test && test -e ran")
}
