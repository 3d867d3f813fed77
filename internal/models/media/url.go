package media

import (
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"path"
	"strings"

	"github.com/reckon/reckon/internal/models/chat"
)

// DataURL returns a file as a data: URL.
func DataURL(mediaType string, content []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(content)
}

// ImageType returns the type that an image's URL claims. Providers that must be told one look
// at the content anyway, so it is JPEG where the URL does not say.
func ImageType(link string) string {
	if claimed := claimedType("", link); strings.HasPrefix(claimed, "image/") {
		return claimed
	}
	return "image/jpeg"
}

func claimedType(name, link string) string {
	if rest, inline := strings.CutPrefix(link, "data:"); inline {
		return rest[:max(strings.IndexAny(rest, ";,"), 0)]
	}
	if byName := mime.TypeByExtension(path.Ext(name)); Showable(byName) {
		return byName
	}
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return mime.TypeByExtension(path.Ext(parsed.Path))
}

// Attached describes a file that is given by its URL. It returns the content of a data: URL,
// which it checks. An https: URL is for the provider to fetch, so only its name tells its type.
func Attached(name, link string) (_ chat.Media, content []byte, err error) {
	if !strings.HasPrefix(link, "data:") {
		described := chat.Media{Name: name, Type: claimedType(name, link), URL: link}
		if !Showable(described.Type) {
			return described, nil, errors.New("neither its name nor its URL ends in .pdf, .png, .jpg, .gif or .webp")
		}
		return described, nil, nil
	}
	_, encoded, found := strings.Cut(link, ";base64,")
	if !found {
		return chat.Media{}, nil, errors.New("its data: URL is not in base64")
	}
	content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return chat.Media{}, nil, fmt.Errorf("its data: URL cannot be read: %w", err)
	}
	described, err := Inspect(name, content)
	return described, content, err
}
