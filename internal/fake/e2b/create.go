package e2b

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

type createRequest struct {
	TemplateID string
	Timeout    *int
	Metadata   map[string]string
	EnvVars    map[string]string
	Secure     bool
	AutoPause  bool
	Internet   bool `json:"allow_internet_access"`
	Network    struct{ AllowPublicTraffic bool }
}

// storedReply is what an Idempotency-Key stands for. The reply is zero while it is awaited.
type storedReply struct {
	request string
	reply   reply
}

var outcomeUnknown = reply{http.StatusUnprocessableEntity, errorBody{
	Code: http.StatusUnprocessableEntity, Message: "no answer was recorded", ErrorCode: "idempotency_outcome_unknown",
}}

var isKey = regexp.MustCompile(`^[a-z0-9-]{1,255}$`).MatchString

func isV2(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v2/") }

func (s *Server) serveCreate(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	stored := &storedReply{request: string(body)}
	if key := r.Header.Get("Idempotency-Key"); key != "" && isV2(r) {
		if !isKey(key) {
			failure(http.StatusBadRequest, "Idempotency-Key must be 1 to 255 of a-z, 0-9 and -").write(w)
			return
		}
		if earlier, found := s.recall(key, stored); found {
			earlier.write(w)
			return
		}
	}
	s.awaitRelease()
	var drop bool
	s.locked(func() {
		stored.reply = s.create(body, isV2(r))
		drop = stored.reply.status == http.StatusCreated && take(&s.faults.dropCreates)
		if drop && take(&s.faults.loseOutcomes) {
			stored.reply = outcomeUnknown
		}
	})
	if drop {
		panic(http.ErrAbortHandler)
	}
	stored.reply.write(w)
}

// recall returns the answer for a key that was seen before, errors included, or else takes the key.
func (s *Server) recall(key string, fresh *storedReply) (answer reply, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conflict := func(code string) reply {
		return reply{http.StatusConflict, errorBody{Code: http.StatusConflict, Message: "the key is in use", ErrorCode: code}}
	}
	switch earlier := s.replies[key]; {
	case earlier == nil:
		s.replies[key] = fresh
		return reply{}, false
	case earlier.request != fresh.request:
		return conflict("idempotency_request_mismatch"), true
	case earlier.reply.status == 0:
		return conflict("idempotency_in_progress"), true
	default:
		return earlier.reply, true
	}
}

func (s *Server) create(body []byte, v2 bool) reply {
	request := createRequest{Internet: true}
	request.Network.AllowPublicTraffic = true
	if err := json.Unmarshal(body, &request); err != nil {
		return failure(http.StatusBadRequest, "bad body: %v", err)
	}
	timeout := *cmp.Or(request.Timeout, new(15))
	if v2 {
		timeout = *cmp.Or(request.Timeout, new(300))
		request.Secure = true
	}
	lease := time.Duration(timeout) * time.Second
	switch {
	case s.closed:
		return failure(http.StatusServiceUnavailable, "the server is closing")
	case request.TemplateID == "":
		return failure(http.StatusBadRequest, "templateID is required")
	case lease <= 0 || lease > maxLifetime:
		return badLease
	case !request.Network.AllowPublicTraffic && !request.Secure:
		return failure(http.StatusBadRequest, "a sandbox without public traffic must be secure")
	case take(&s.faults.refuseCreates):
		return s.faults.refusal
	}
	id := "i" + strings.ToLower(rand.Text()[:20])
	box := &sandbox{
		Sandbox: Sandbox{
			ID: id, Template: request.TemplateID, Metadata: request.Metadata, Home: filepath.Join(s.dir, id),
			Internet: request.Internet, PublicPorts: request.Network.AllowPublicTraffic,
		},
		env: request.EnvVars, autoPause: request.AutoPause, unlisted: s.faults.delayListing,
	}
	if request.Secure {
		box.token = rand.Text()
	}
	if err := os.MkdirAll(box.Home, 0o700); err != nil {
		return failure(http.StatusInternalServerError, "%v", err)
	}
	s.wake(box, lease)
	s.sandboxes = append(s.sandboxes, box)
	return reply{http.StatusCreated, box.connection()}
}
