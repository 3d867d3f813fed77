package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/document"
)

// request puts together the file, the prompt and the flags. The command line wins.
func (f *runFlags) request(prompt string) (agent.Request, error) {
	fields := map[string]json.RawMessage{}
	if f.file != "" {
		content, err := readInput(f.file)
		if err == nil {
			content, err = document.JSON(content)
		}
		if err != nil {
			return agent.Request{}, usagef("request %s: %w", f.file, err)
		}
		if json.Unmarshal(content, &fields) != nil || fields == nil {
			return agent.Request{}, usagef("request %s: expected keys and values, such as \"prompt: …\"", f.file)
		}
	}
	if prompt == "-" {
		content, err := readInput(prompt)
		if err == nil {
			prompt, err = document.Text(content)
		}
		if err != nil {
			return agent.Request{}, usagef("the prompt on standard input: %w", err)
		}
	}
	if prompt != "" {
		fields["prompt"], _ = json.Marshal(prompt)
	}
	if f.workspace != "" || f.file == "" {
		if err := setRoot(fields, cmp.Or(f.workspace, ".")); err != nil {
			return agent.Request{}, usagef("workspace: %w", err)
		}
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return agent.Request{}, err
	}
	request, err := agent.ParseRequest([]byte(encoded.String()))
	if err == nil && f.session != "" {
		request.Scope, err = parseSession(f.session)
	}
	return request, err
}

// readInput reads a file, or standard input for "-".
func readInput(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(os.Stdin, document.MaxSize+1))
	}
	return document.ReadFile(path)
}

func setRoot(request map[string]json.RawMessage, dir string) error {
	root, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	var workspace map[string]json.RawMessage
	if written := request["workspace"]; written != nil && json.Unmarshal(written, &workspace) != nil {
		return fmt.Errorf("expected keys and values, found %s", written)
	}
	if workspace == nil {
		workspace = map[string]json.RawMessage{}
	}
	workspace["root"], _ = json.Marshal(root)
	request["workspace"], err = json.Marshal(workspace)
	return err
}

// parseSession reads SESSION, PROJECT/SESSION or TENANT/PROJECT/SESSION.
func parseSession(written string) (agent.Scope, error) {
	parts := strings.Split(written, "/")
	if len(parts) > 3 || parts[len(parts)-1] == "" {
		return agent.Scope{}, usagef("session %q is not TENANT/PROJECT/SESSION, or just SESSION", written)
	}
	parts = append(make([]string, 3-len(parts)), parts...)
	return agent.Scope{Tenant: parts[0], Project: parts[1], Session: parts[2]}, nil
}

// sessionName is the inverse of [parseSession].
func sessionName(scope agent.Scope) string {
	return strings.TrimLeft(scope.Tenant+"/"+scope.Project+"/"+scope.Session, "/")
}

func rootOf(request agent.Request) string {
	if request.Workspace == nil {
		return ""
	}
	return request.Workspace.Root
}

// directoryKey is where the last session of a request's directory is remembered.
func directoryKey(request agent.Request) (dir, key string) {
	dir, _ = filepath.Abs(rootOf(request))
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	return dir, "last session in " + dir
}
