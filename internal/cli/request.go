package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/parse/document"
)

// request puts together the file, the prompt and the flags. The command line wins.
func (f *runFlags) request(prompt string) (request agent.Request, err error) {
	if f.file != "" {
		content, err := readInput(f.file)
		if err == nil {
			err = document.Decode(content, &request)
		}
		if err != nil {
			return request, usagef("request %s: %w", f.file, err)
		}
	}
	if prompt == "-" {
		content, err := readInput(prompt)
		if err == nil {
			prompt, err = document.Text(content)
		}
		if err != nil {
			return request, usagef("the prompt on standard input: %w", err)
		}
	}
	request.Prompt = cmp.Or(prompt, request.Prompt)
	if f.workspace != "" || f.file == "" {
		request.Workspace = cmp.Or(request.Workspace, &agent.Workspace{})
		if request.Workspace.Root, err = filepath.Abs(f.workspace); err != nil {
			return request, usagef("workspace: %w", err)
		}
	}
	for _, path := range f.attach {
		attachment, err := attach(path)
		if err != nil {
			return request, usagef("attachment %s: %w", path, err)
		}
		request.Attachments = append(request.Attachments, attachment)
	}
	if f.session != "" {
		if request.Scope, err = parseSession(f.session); err != nil {
			return request, err
		}
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return request, err
	}
	return agent.ParseRequest(encoded)
}

func attach(path string) (agent.Attachment, error) {
	content, err := document.ReadFile(path)
	if err != nil {
		return agent.Attachment{}, err
	}
	if len(content) > document.MaxSize {
		return agent.Attachment{}, errors.New("it is over the limit of 1 MiB for a request; put it in the workspace, where read_file can show it")
	}
	file, err := media.Inspect(filepath.Base(path), content)
	return agent.Attachment{Name: file.Name, URL: media.DataURL(file.Type, content)}, err
}

// readInput reads a file, or standard input for "-".
func readInput(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(os.Stdin, document.MaxSize+1))
	}
	return document.ReadFile(path)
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
	dir, _ = filepath.Abs(rootOf(request)) // a directory that is gone has the empty name
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	return dir, "last session in " + dir
}
