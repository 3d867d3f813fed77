package media_test

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/media"
)

func picture(t *testing.T, width int) string {
	t.Helper()
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		t.Fatal(err)
	}
	return encoded.String()
}

func document(pages int) string {
	return "%PDF-1.4\n<< /Type /Pages >>\n" + strings.Repeat("<< /Type /Page >>\n", pages)
}

func TestContentAndNotTheNameDecidesTheType(t *testing.T) {
	for content, want := range map[string]chat.Media{
		picture(t, 1): {Type: "image/png"},
		document(3):   {Type: "application/pdf", Pages: 3},
		document(0):   {Type: "application/pdf", Pages: 1},
	} {
		want.Name = "a.jpg"
		want.Size = len(content)
		if got, err := media.Inspect("a.jpg", []byte(content)); got != want || err != nil {
			t.Errorf("got %+v and error %v, want %+v", got, err, want)
		}
	}
}

func TestWhatAProviderWouldRefuseIsNamed(t *testing.T) {
	for cause, content := range map[string]string{
		"not a PDF":   "<svg/>",
		"damaged":     picture(t, 1)[:12],
		"8000 a side": picture(t, 8001),
		"3.75 MiB":    picture(t, 1) + strings.Repeat(" ", 4<<20),
		"100 pages":   document(101),
		"10 MiB":      document(1) + strings.Repeat(" ", 10<<20),
	} {
		if _, err := media.Inspect("a", []byte(content)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got error %v, want one that says %q", err, cause)
		}
	}
}
