package e2b

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const pageSize = 100

// serveList gives no tokens. The v1 route has no pages, and leaves out paused sandboxes.
func (s *Server) serveList(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	filter, err := parseFilter(query.Get("metadata"))
	if err != nil {
		failure(http.StatusBadRequest, "bad metadata filter: %v", err).write(w)
		return
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(pageSize)))
	if err != nil || limit < 1 || limit > pageSize {
		failure(http.StatusBadRequest, "limit must be from 1 to %d", pageSize).write(w)
		return
	}
	states := []string{string(Running)}
	if isV2(r) {
		states = strings.Split(cmp.Or(strings.Join(query["state"], ","), "running,paused"), ",")
	}
	page := []detail{}
	s.locked(func() {
		order := slices.Clone(s.sandboxes)
		if query.Get("order") != "asc" {
			slices.Reverse(order)
		}
		cursor := slices.IndexFunc(order, func(box *sandbox) bool { return box.ID == query.Get("nextToken") })
		for _, box := range order[max(cursor, 0):] {
			if box.unlisted || !slices.Contains(states, string(box.State)) || !box.matches(filter) {
				continue
			}
			if isV2(r) && len(page) == limit {
				w.Header().Set("X-Next-Token", box.ID)
				return
			}
			item := box.detail()
			item.Token = ""
			page = append(page, item)
		}
	})
	reply{http.StatusOK, page}.write(w)
}

func (box *sandbox) matches(filter map[string]string) bool {
	for key, want := range filter {
		if got, ok := box.Metadata[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// parseFilter unescapes the whole parameter a second time, and each key and value a third.
func parseFilter(parameter string) (map[string]string, error) {
	whole, err := url.QueryUnescape(parameter)
	if err != nil || whole == "" {
		return nil, err
	}
	filter := map[string]string{}
	for pair := range strings.SplitSeq(whole, "&") {
		parts := strings.Split(pair, "=")
		if len(parts) != 2 {
			return nil, errors.New("a pair needs exactly one =")
		}
		key, keyErr := url.QueryUnescape(parts[0])
		value, valueErr := url.QueryUnescape(parts[1])
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		filter[key] = value
	}
	return filter, nil
}
