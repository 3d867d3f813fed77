// Package media decides whether a file can be shown to a model as an image or a PDF. A provider
// refuses a whole request for one bad file, so each is checked before it enters a conversation.
package media

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"net/http"
	"regexp"
	"slices"

	// The formats whose headers Inspect reads.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/webp"

	"github.com/reckon/reckon/internal/models/chat"
)

// PDF is the one type that is not an image's.
const PDF = "application/pdf"

// The limits are those of the strictest provider.
const (
	// maxImageBytes is 5 MiB once it is in base64.
	maxImageBytes = 15 << 18
	maxImageSide  = 8000
	maxPDFBytes   = 10 << 20
	maxPDFPages   = 100

	// bytesPerPage is a guess for a PDF whose list of pages is compressed.
	bytesPerPage = 128 << 10
)

// ErrOther means that a file is not of a type that models are shown.
var ErrOther = errors.New("it is not a PDF, or a PNG, JPEG, GIF or WebP image")

var (
	types      = []string{PDF, "image/png", "image/jpeg", "image/gif", "image/webp"}
	pageObject = regexp.MustCompile(`/Type\s*/Page\b`)
)

// Showable reports whether models are shown files of a media type.
func Showable(mediaType string) bool { return slices.Contains(types, mediaType) }

// Inspect describes a file by its content, whatever its name says. The error is [ErrOther], or
// says why this image or PDF cannot be shown.
func Inspect(name string, content []byte) (chat.Media, error) {
	described := chat.Media{Name: name, Type: http.DetectContentType(content), Size: len(content)}
	switch {
	case !Showable(described.Type):
		return described, ErrOther
	case described.Type == PDF:
		pages, err := countPages(content)
		described.Pages = pages
		return described, err
	}
	return described, checkImage(content)
}

func countPages(content []byte) (int, error) {
	if len(content) > maxPDFBytes {
		return 0, fmt.Errorf("the PDF is %d bytes, over the limit of %d MiB", len(content), maxPDFBytes>>20)
	}
	pages := len(pageObject.FindAllIndex(content, maxPDFPages+1))
	switch {
	case pages > maxPDFPages:
		return 0, fmt.Errorf("the PDF is over the limit of %d pages", maxPDFPages)
	case pages == 0:
		return 1 + len(content)/bytesPerPage, nil
	}
	return pages, nil
}

func checkImage(content []byte) error {
	if len(content) > maxImageBytes {
		return fmt.Errorf("the image is %d bytes, over the limit of 3.75 MiB", len(content))
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(content))
	switch {
	case err != nil:
		return fmt.Errorf("the image is damaged: %w", err)
	case config.Width > maxImageSide || config.Height > maxImageSide:
		return fmt.Errorf("the image is %d by %d pixels, over the limit of %d a side", config.Width, config.Height, maxImageSide)
	}
	return nil
}
