package e2b

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/agent"
)

type provider struct {
	config Config
	key    string

	mu sync.Mutex
	// opened keeps the handles that were given out, since each has fetched a token.
	opened map[string]*sandbox
}

// maxOpened is how many handles are kept before all are dropped.
const maxOpened = 1024

// record is a sandbox as the control plane describes it. Listings leave out the last two fields.
type record struct {
	ID        string            `json:"sandboxID"`
	State     string            `json:"state"`
	Metadata  map[string]string `json:"metadata"`
	StartedAt time.Time         `json:"startedAt"`
	EndAt     time.Time         `json:"endAt"`
	Token     string            `json:"envdAccessToken"`
	Domain    string            `json:"domain"`
}

func (r record) info() agent.SandboxInfo {
	return agent.SandboxInfo{ID: r.ID, Paused: r.paused(), Metadata: r.Metadata, StartedAt: r.StartedAt, EndsAt: r.EndAt}
}

func (r record) paused() bool { return r.State == "paused" }

type leaseRequest struct {
	Timeout int `json:"timeout"`
}

func seconds(lease time.Duration) int { return int(math.Ceil(lease.Seconds())) }

func (p *provider) Binding() string {
	return fmt.Sprintf("e2b api_url=%s template=%s network=%t", p.config.APIURL, p.config.Template, p.config.Network)
}

// SameService reports whether a sandbox that was made under a binding is one that this provider could find.
func (p *provider) SameService(binding string) bool {
	return strings.HasPrefix(binding, "e2b api_url="+p.config.APIURL+" ")
}

func (p *provider) Get(ctx context.Context, id string) (agent.SandboxInfo, error) {
	found, err := p.get(ctx, id)
	return found.info(), err
}

func (p *provider) get(ctx context.Context, id string) (found record, err error) {
	err = p.callSandbox(ctx, http.MethodGet, id, "", nil, &found)
	return found, describe("look up", id, err)
}

func (p *provider) Renew(ctx context.Context, id string, lease time.Duration) error {
	err := p.callSandbox(ctx, http.MethodPost, id, "/timeout", leaseRequest{seconds(lease)}, nil)
	if errors.Is(err, agent.ErrSandboxNotFound) {
		// This route says the same of a paused sandbox.
		var found record
		found, err = p.get(ctx, id)
		if err != nil || found.paused() {
			return err
		}
		err = errors.New("it was changing state; try again")
	}
	return describe("renew", id, err)
}

func (p *provider) Pause(ctx context.Context, id string) error {
	err := p.callSandbox(ctx, http.MethodPost, id, "/pause", struct{}{}, nil)
	if answered(err, http.StatusConflict) {
		// Either it is paused already, or it cannot be.
		if found, err := p.get(ctx, id); err != nil || found.paused() {
			return err
		}
	}
	return describe("pause", id, err)
}

func (p *provider) Resume(ctx context.Context, id string, lease time.Duration) error {
	return describe("resume", id, p.callSandbox(ctx, http.MethodPost, id, "/connect", leaseRequest{seconds(lease)}, nil))
}

func (p *provider) Kill(ctx context.Context, id string) error {
	err := p.callSandbox(ctx, http.MethodDelete, id, "", nil, nil)
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return nil
	}
	return describe("kill", id, err)
}

func (p *provider) Open(id string) agent.Sandbox {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opened[id] == nil {
		if p.opened == nil || len(p.opened) == maxOpened {
			p.opened = map[string]*sandbox{}
		}
		p.opened[id] = &sandbox{provider: p, id: id}
	}
	return p.opened[id]
}

// An id may come from a person, and goes into paths and host names.
var wellFormed = regexp.MustCompile(`^[a-z0-9]{1,63}$`).MatchString

func (p *provider) callSandbox(ctx context.Context, method, id, route string, in, out any) error {
	if !wellFormed(id) {
		return agent.ErrSandboxNotFound
	}
	_, err := p.call(ctx, channel{client: pooled}, method, "/sandboxes/"+id+route, in, out)
	if answered(err, http.StatusNotFound) {
		return agent.ErrSandboxNotFound
	}
	return err
}

func describe(action, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("e2b: %s sandbox %q: %w", action, id, err)
}
