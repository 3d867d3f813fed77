package e2b

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/reckon/reckon/agent"
)

const envdPort = "49983"

type sandbox struct {
	provider *provider
	id       string
	// access holds envd's token, which is fetched on first use so that it need never be stored.
	access atomic.Pointer[record]
}

func (s *sandbox) ReadFile(ctx context.Context, path string) (io.ReadCloser, error) {
	resp, err := s.send(ctx, http.MethodGet, filesRoute(path), http.Header{}, nil)
	if answered(err, http.StatusNotFound) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("e2b: read %q: %w", path, err)
	}
	return resp.Body, nil
}

func (s *sandbox) WriteFile(ctx context.Context, path string, content io.Reader) error {
	// The form is built round an empty part, and the content streamed between its two halves.
	var envelope bytes.Buffer
	form := multipart.NewWriter(&envelope)
	if _, err := form.CreateFormFile("file", "file"); err != nil {
		return err
	}
	opening := envelope.Len()
	if err := form.Close(); err != nil {
		return err
	}
	body := io.MultiReader(io.LimitReader(&envelope, int64(opening)), content, &envelope)
	resp, err := s.send(ctx, http.MethodPost, filesRoute(path), http.Header{"Content-Type": {form.FormDataContentType()}}, body)
	if err != nil {
		return fmt.Errorf("e2b: write %q: %w", path, err)
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func filesRoute(path string) string { return "/files?path=" + url.QueryEscape(path) }

// send makes one request of envd.
func (s *sandbox) send(ctx context.Context, method, route string, header http.Header, body io.Reader) (*http.Response, error) {
	access, err := s.loadAccess(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, s.baseURL(access)+route, body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	return s.do(req, access)
}

func (s *sandbox) loadAccess(ctx context.Context) (*record, error) {
	if access := s.access.Load(); access != nil {
		return access, nil
	}
	found, err := s.provider.get(ctx, s.id)
	if err != nil {
		return nil, err
	}
	s.access.Store(&found)
	return &found, nil
}

// do sends a request to envd at most once. envd never sees the API key.
func (s *sandbox) do(req *http.Request, access *record) (*http.Response, error) {
	req.Header.Set("E2b-Sandbox-Id", s.id)
	req.Header.Set("E2b-Sandbox-Port", envdPort)
	req.Header.Set("X-Access-Token", access.Token)
	resp, err := send(pooled, req)
	if err != nil && !answered(err, http.StatusNotFound) {
		s.access.Store(nil)
		return nil, s.explain(req.Context(), err)
	}
	return resp, err
}

func (s *sandbox) baseURL(access *record) string {
	config := s.provider.config
	return cmp.Or(config.SandboxURL, "https://"+envdPort+"-"+s.id+"."+cmp.Or(access.Domain, config.Domain))
}

// explain asks the control plane about a failure, since the proxy in front of envd answers alike
// for a sandbox that is gone, one that is paused and one that it merely failed to reach.
func (s *sandbox) explain(ctx context.Context, failure error) error {
	switch found, err := s.provider.get(ctx, s.id); {
	case errors.Is(err, agent.ErrSandboxNotFound):
		return err
	case err == nil && found.paused():
		return fmt.Errorf("sandbox %s is paused: %w", s.id, failure)
	}
	return failure
}
