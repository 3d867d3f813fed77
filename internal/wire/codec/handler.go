package codec

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
)

const maxRequestBytes = 16 << 20

// Handler serves POST /encode and /decode, through which Temporal's Web UI and CLI show
// encrypted payloads. Whoever it admits can read every payload. A request may be 16 MiB.
func Handler(config Config) (http.Handler, error) {
	keys, err := newKeyring(config.Keys)
	if err != nil {
		return nil, err
	}
	h := &handler{codec: http.MaxBytesHandler(converter.NewPayloadCodecHTTPHandler(keys), maxRequestBytes)}
	for _, origin := range config.Origins {
		u, err := url.Parse(strings.ToLower(strings.TrimSuffix(origin, "/")))
		if err != nil || u.Host == "" || strings.Contains(u.Host, "*") || u.String() != u.Scheme+"://"+u.Host {
			return nil, fmt.Errorf(`codec origin %q is not one scheme and host, such as "http://localhost:8233"`, origin)
		}
		h.origins = append(h.origins, u.String())
	}
	if config.TokenEnv != "" {
		if h.token, err = secret(config.TokenEnv); err != nil {
			return nil, fmt.Errorf("codec token: %w", err)
		}
	}
	return h, nil
}

type handler struct {
	codec   http.Handler
	origins []string
	token   string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Vary", "Origin")
	if origin := r.Header.Get("Origin"); origin != "" {
		// Refused outright: a browser does not apply CORS to a name rebound to this address.
		if !slices.Contains(h.origins, origin) {
			http.Error(w, "this origin is not among the codec's configured origins", http.StatusForbidden)
			return
		}
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Access-Control-Allow-Methods", http.MethodPost)
		header.Set("Access-Control-Allow-Headers", "Authorization, Authorization-Extras, Content-Type, X-Namespace")
	}
	switch {
	case r.Method == http.MethodOptions: // a preflight carries no credentials
		w.WriteHeader(http.StatusNoContent)
	case !h.authorized(r):
		header.Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the codec needs its bearer token", http.StatusUnauthorized)
	case r.ContentLength > maxRequestBytes:
		http.Error(w, fmt.Sprintf("the request is over %d MiB", maxRequestBytes>>20), http.StatusRequestEntityTooLarge)
	default:
		h.codec.ServeHTTP(w, r)
	}
}

func (h *handler) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return h.token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(h.token)) == 1
}
