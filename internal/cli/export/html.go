package export

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"html/template"
	"io"
	"iter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"line":   func(s string) string { return text.Line(s, 160) },
	"pretty": pretty,
}).Parse(pageSource))

func writeHTML(w io.Writer, title string, messages iter.Seq2[agent.Message, error]) error {
	if err := page.ExecuteTemplate(w, "head", title); err != nil {
		return err
	}
	if err := eachEntry(messages, func(e entry) error { return page.ExecuteTemplate(w, "entry", e) }); err != nil {
		return err
	}
	return page.ExecuteTemplate(w, "foot", nil)
}

func pretty(arguments json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, arguments, "", "  ") != nil {
		return text.Printable(string(arguments))
	}
	return text.Printable(indented.String())
}
