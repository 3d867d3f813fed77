// Package llm asks one model, whatever its API. A reply is returned whole or not at all, and
// whatever history comes in, a strict provider accepts what goes out. The packages under
// [providers] only translate, each for one API. apis.go has the table of them, where a new one
// takes one line.
package llm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/models/providers"
)

const maxCachedSchemas = 1024

// ErrNoList means that a profile's API has no list of models.
var ErrNoList = errors.New("the endpoint has no list of models")

var textOnlyModel = regexp.MustCompile(`(?i)deepseek-(chat|reasoner|r1|v3)|gpt-oss|gpt-3\.5|o[13]-mini|coder|codestral`)

// Client asks the model of one profile. It may be used concurrently.
type Client struct {
	// Profile has its defaults applied, but for those of [Client.Limits].
	Profile

	api provider.Model
	// catalog is nil for the clouds, and for an API that the worker's author added.
	catalog providers.Catalog
	// schemas maps a tool's schema to the form in which it is sent.
	schemas *lru.Cache[string, []byte]
	told    toldLimits
	learned lessons
}

// New checks a profile. added holds the APIs that it may name besides the built-in ones.
func New(p Profile, added map[string]provider.Model) (*Client, error) {
	c := newClient(p)
	for name, api := range added {
		if _, builtIn := apiNamed(strings.ToLower(name)); builtIn {
			return nil, fmt.Errorf("the provider %q has the name of a built-in API", name)
		}
		if strings.EqualFold(name, c.API) {
			c.api = api
		}
	}
	if c.api == nil {
		known := fromEachAPI(func(api providers.API) string { return api.Name })
		slices.Sort(known)
		known = append(known, slices.Sorted(maps.Keys(added))...)
		return nil, fmt.Errorf("api is %q, but must be one of: %s", p.API, strings.Join(known, ", "))
	}
	return c, c.validate()
}

func newClient(p Profile) *Client {
	c := &Client{Profile: p.withDefaults()}
	c.schemas, _ = lru.New[string, []byte](maxCachedSchemas) // It fails only for a size of zero.
	api, builtIn := apiNamed(c.API)
	if !builtIn {
		return c
	}
	c.api = api.New(c.settings())
	if !c.inCloud() {
		c.catalog, _ = c.api.(providers.Catalog)
	}
	return c
}

// Key returns the profile's key from the environment. It is empty for a server that may need none.
func Key(p Profile) (string, error) { return p.withDefaults().key() }

// Key is [Key] for the client's profile.
func (c *Client) Key() (string, error) { return c.key() }

func (p Profile) key() (string, error) {
	key := variable(p.APIKeyEnv)
	required := !p.keyUnnamed || p.Azure != nil || slices.Contains(fromEachAPI(providers.API.Host), p.host())
	switch {
	case key == "" && required:
		return "", fmt.Errorf("no API key for %s: set %s", p.host(), p.APIKeyEnv)
	case strings.ContainsFunc(key, unicode.IsControl):
		return "", fmt.Errorf("the API key in %s has a control character", p.APIKeyEnv)
	}
	return key, nil
}

// Models returns the sorted ids of the models at a profile's endpoint. It needs no p.Model.
func Models(ctx context.Context, p Profile, key string) ([]string, error) {
	return newClient(p).Models(ctx, key)
}

// Models is [Models] for the client's profile.
func (c *Client) Models(ctx context.Context, key string) ([]string, error) {
	if c.catalog == nil {
		return nil, ErrNoList
	}
	ids, err := c.catalog.List(ctx, c.address(key))
	if err != nil {
		return nil, c.explain(err, key)
	}
	slices.Sort(ids)
	return ids, nil
}

// address returns the part of a request that says where it goes.
func (c *Client) address(key string) provider.Request {
	return provider.Request{Model: c.Model, BaseURL: c.BaseURL, Effort: c.Effort, Key: key}
}

// Sees reports whether the model accepts files of a media type.
func (c *Client) Sees(mediaType string) bool {
	return c.seesDespite(c.learned.recall(), mediaType)
}

func (p Profile) seesDespite(q quirks, mediaType string) bool {
	images := !textOnlyModel.MatchString(p.Model) && !q.noImages
	if p.Vision != nil {
		images = *p.Vision
	}
	switch {
	case mediaType != media.PDF:
		return images
	case p.PDF != nil:
		return *p.PDF
	}
	return images && !q.noPDFs
}

// Fetches reports whether the API fetches a file of a media type from its URL.
func (c *Client) Fetches(mediaType string) bool {
	fetches := c.traits().Fetches
	return fetches == nil || fetches(mediaType, c.inCloud())
}
