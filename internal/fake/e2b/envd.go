package e2b

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

func (s *Server) envd() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*sandbox, http.ResponseWriter, *http.Request){
		"GET /health":                      func(_ *sandbox, w http.ResponseWriter, _ *http.Request) { done.write(w) },
		"GET /files":                       download,
		"POST /files":                      upload,
		"POST /process.Process/Start":      s.serveStart,
		"POST /process.Process/Connect":    s.serveConnect,
		"POST /process.Process/List":       s.serveProcesses,
		"POST /process.Process/SendSignal": s.serveSignal,
		"POST /process.Process/SendInput":  s.serveInput,
		"POST /process.Process/CloseStdin": s.serveCloseStdin,
	} {
		mux.Handle(pattern, s.proxy(handle))
	}
	return mux
}

// proxy routes a request to a running sandbox. To it, a paused one is the same as a missing one.
func (s *Server) proxy(handle func(*sandbox, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var (
			box    *sandbox
			awake  context.Context
			broken bool
		)
		s.locked(func() {
			broken = take(&s.faults.failEnvd)
			box = s.find(r.Header.Get("E2b-Sandbox-Id"))
			if box != nil {
				awake = box.awake
			}
		})
		switch {
		case broken:
			http.Error(w, "Failed to route request to sandbox", http.StatusBadGateway)
		case box == nil || awake.Err() != nil:
			failure(http.StatusBadGateway, "The sandbox was not found").write(w)
		case box.token != "" && r.Header.Get("X-Access-Token") != box.token && r.URL.Path != "/health":
			failure(http.StatusUnauthorized, "unauthorized access, please provide a valid access token").write(w)
		default:
			ctx, cancel := context.WithCancel(awake)
			defer cancel()
			defer context.AfterFunc(r.Context(), cancel)()
			handle(box, w, r.WithContext(ctx))
		}
	}
}

// locate resolves a path against the user's home. As in envd, nothing confines it.
func (box *sandbox) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(box.Home, strings.TrimPrefix(path, "~"))
}

func download(box *sandbox, w http.ResponseWriter, r *http.Request) {
	path := box.locate(r.URL.Query().Get("path"))
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		failure(http.StatusNotFound, "path %q does not exist", path).write(w)
		return
	} else if err != nil {
		failure(http.StatusInternalServerError, "%v", err).write(w)
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		failure(http.StatusBadRequest, "path %q is a directory", path).write(w)
		return
	}
	http.ServeContent(w, r, path, info.ModTime(), file)
}

type uploaded struct {
	Path string `json:"path"`
	Name string `json:"name"`
	Type string `json:"type"`
}

// upload takes one file, as a form or as a raw body.
func upload(box *sandbox, w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("path")
	content := io.Reader(r.Body)
	if form, err := r.MultipartReader(); err == nil {
		part, err := form.NextPart()
		if err != nil || part.FormName() != "file" {
			failure(http.StatusBadRequest, "the form has no part named file").write(w)
			return
		}
		name = cmp.Or(name, part.FileName())
		content = part
	}
	path := box.locate(name)
	if err := writeInPlace(path, content); err != nil {
		failure(http.StatusInternalServerError, "%v", err).write(w)
		return
	}
	reply{http.StatusOK, []uploaded{{Path: path, Name: filepath.Base(path), Type: "file"}}}.write(w)
}

// writeInPlace leaves part of a file behind if the upload is cut.
func writeInPlace(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
