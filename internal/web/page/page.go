// Package page renders the inbox and a run's page, which is also what `reckon transcript` exports. A page
// is one file: it loads nothing, and only its own script can run.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/policy"
)

var (
	//go:embed *.html
	files embed.FS
	//go:embed style.css
	style string
	//go:embed live.js
	script string
)

// exportPolicy is the Content-Security-Policy of an exported page, and Policy that of one that is served.
var (
	exportPolicy = "default-src 'none'; base-uri 'none'; style-src " + hashOf(style)
	Policy       = exportPolicy + "; script-src " + hashOf(script) + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"style":        func() template.CSS { return template.CSS(style) },
	"script":       func() template.JS { return template.JS(script) },
	"exportPolicy": func() string { return exportPolicy },
	"line":         func(s string) string { return text.Line(s, 160) },
	"printable":    text.Printable,
	"words":        func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"path":         url.PathEscape,
	"iso":          func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"stamp":        func(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") },
	"advice":       policy.Advice,
	"spent":        policy.DescribeUsage,
	"markdown":     markdown,
	"arguments":    arguments,
	"brief":        brief,
	"editable":     editable,
	"diff":         diffLines,
	"entries":      Entries,
	"scope":        scopeName,
	"card":         func(f Frame, item Item) card { return card{Frame: f, Item: item} },
}).ParseFS(files, "*.html"))

// Frame is what every page has.
type Frame struct {
	// Root leads from the page to the inbox. It is empty in an exported page, which has no links and no forms.
	Root string
	// Who decides. If that is empty, the page asks for a name.
	Who      string
	SignsOut bool
	Links    access.Config
}

// Item is something that waits for a person.
type Item struct {
	agent.Pending
	Scope agent.Scope
	// Ended is set if its run has.
	Ended  bool
	Before []agent.Message
}

type card struct {
	Frame
	Item
}

// Inbox lists what waits, oldest first.
type Inbox struct {
	Frame
	Items []Item
	// Tenant is the filter, and Next the cursor of the next page.
	Tenant, Next string
}

// Write renders the page.
func (p Inbox) Write(w io.Writer) error { return templates.ExecuteTemplate(w, "inbox.html", p) }

// Problem says why a page cannot be shown.
type Problem struct {
	Frame
	Reason string
	// SignIn offers the form, and Wrong says that it has been sent. Next is where it leads.
	SignIn, Wrong bool
	Next          string
}

// Write renders the page.
func (p Problem) Write(w io.Writer) error { return templates.ExecuteTemplate(w, "problem.html", p) }

func scopeName(scope agent.Scope) string {
	parts := slices.DeleteFunc([]string{scope.Tenant, scope.Project, scope.Session}, func(part string) bool { return part == "" })
	return text.Line(strings.Join(parts, " / "), 200)
}
