package files_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/workspace"
)

// secret is the one that the worker knows.
const secret = "sk-0123456789"

// desk is a local workspace with the file tools on it.
type desk struct {
	t    *testing.T
	root string
	call tools.Call
	seen map[string]string
}

func newDesk(t *testing.T, contents map[string]string) *desk {
	d := &desk{t: t, root: t.TempDir(), seen: map[string]string{}}
	for name, content := range contents {
		d.put(name, content)
	}
	local, err := workspace.Open(d.root, workspace.Limits{})
	d.must(err)
	t.Cleanup(func() { _ = local.Close() })
	d.call = tools.Call{
		Call:    agent.Call{Key: "key"},
		Attempt: 1,
		Files:   local,
		Seen:    func(_ context.Context, path string) (string, error) { return d.seen[path], nil },
		Offers:  func(string) bool { return true },
		MayName: func(string) bool { return true },
	}
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) put(name, content string) {
	d.t.Helper()
	path := filepath.Join(d.root, name)
	d.must(os.MkdirAll(filepath.Dir(path), 0o700))
	d.must(os.WriteFile(path, []byte(content), 0o600))
}

// holds checks a file on the disk.
func (d *desk) holds(name, want string) {
	d.t.Helper()
	got, err := os.ReadFile(filepath.Join(d.root, name))
	if err != nil || string(got) != want {
		d.t.Errorf("%s holds %.200q, %v; want %.200q", name, got, err, want)
	}
}

func (d *desk) try(name, arguments string) (tools.Result, error) {
	all := files.Tools(redact.New(secret))
	tool := all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Name == name })]
	call := d.call
	call.Arguments = json.RawMessage(arguments)
	action, err := tool.Prepare(d.t.Context(), call)
	if err != nil {
		return tools.Result{}, err
	}
	result, err := action.Do(d.t.Context())
	maps.Copy(d.seen, result.Seen)
	return result, err
}

// use makes a call that must succeed.
func (d *desk) use(name, arguments string) tools.Result {
	d.t.Helper()
	result, err := d.try(name, arguments)
	d.must(err)
	return result
}

func (d *desk) shows(name, arguments, want string) {
	d.t.Helper()
	if got := d.use(name, arguments).Text; got != want {
		d.t.Errorf("%s %s = %.200q, want %.200q", name, arguments, got, want)
	}
}

// refuses checks that a call fails for a reason. A tool that writes must also vouch that it did not.
func (d *desk) refuses(name, arguments, reason string) {
	d.t.Helper()
	_, err := d.try(name, arguments)
	writes := strings.Contains(name, "edit") || strings.Contains(name, "write")
	if err == nil || !strings.Contains(err.Error(), reason) || writes && !errors.Is(err, agent.ErrRejected) {
		d.t.Errorf("%s %.200s: %v; want a refusal with %q", name, arguments, err, reason)
	}
}

// anchors reads a file, and returns the anchor of each line.
func (d *desk) anchors(name string) []string {
	d.t.Helper()
	var all []string
	for line := range strings.Lines(d.use("read_file", `{"path":"`+name+`","hashes":true}`).Text) {
		anchor, _, _ := strings.Cut(line, "\t")
		all = append(all, anchor)
	}
	return all
}
