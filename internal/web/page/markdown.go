package page

import (
	"html/template"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/reckon/reckon/internal/text"
)

// maxMarkdownBytes bounds the parser's time, which some input makes grow with the square of its size.
const maxMarkdownBytes = 16 << 10

// markdowner has no parsers for HTML, which so stays text. It leaves out the addresses that could run code.
var markdowner = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithASTTransformers(util.Prioritized(imagesAsLinks{}, 0)),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone)), extension.Strikethrough),
	goldmark.WithRendererOptions(html.WithHardWraps()),
)

func without[T comparable](all []util.PrioritizedValue, unwanted T) []util.PrioritizedValue {
	return slices.DeleteFunc(all, func(one util.PrioritizedValue) bool { return one.Value == any(unwanted) })
}

// imagesAsLinks keeps a browser from fetching an address that a model has written, which could carry data away.
type imagesAsLinks struct{}

func (imagesAsLinks) Transform(document *ast.Document, _ source.Reader, _ parser.Context) {
	var images []*ast.Image
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the walker never fails
		if image, ok := node.(*ast.Image); ok && entering {
			images = append(images, image)
		}
		return ast.WalkContinue, nil
	})
	for _, image := range images {
		link := ast.NewLink()
		link.Destination = image.Destination
		link.AppendChild(link, ast.NewString([]byte("image: ")))
		for image.HasChildren() {
			link.AppendChild(link, image.FirstChild())
		}
		image.Parent().ReplaceChild(image.Parent(), image, link)
	}
}

func markdown(written string) (template.HTML, error) {
	if len(written) > maxMarkdownBytes {
		return template.HTML(`<p class="plain">` + template.HTMLEscapeString(written) + "</p>"), nil
	}
	var rendered strings.Builder
	err := markdowner.Convert([]byte(written), &rendered)
	// A character reference can stand for one that reorders the text.
	return template.HTML(text.Printable(rendered.String())), err
}
