package media_test

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/models/media"
)

const (
	pdfEnd = "startxref\n9\n%%EOF\n"
	// dotWebP is a lossless image of one pixel.
	dotWebP = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
)

func check(content string) error {
	file, err := media.Inspect("a", []byte(content))
	if err != nil {
		return err
	}
	return media.Verify(file, []byte(content))
}

func TestWholeFileIsAcceptedAndOneCutShortIsNot(t *testing.T) {
	square := image.NewGray(image.Rect(0, 0, 64, 64))
	var asJPEG, asGIF bytes.Buffer
	if err := jpeg.Encode(&asJPEG, square, nil); err != nil {
		t.Fatal(err)
	}
	if err := gif.Encode(&asGIF, square, nil); err != nil {
		t.Fatal(err)
	}
	for kind, content := range map[string]string{
		"PNG":  picture(t, 64),
		"JPEG": asJPEG.String(),
		"GIF":  asGIF.String(),
		"WebP": dotWebP,
		"PDF":  document(1) + pdfEnd,
	} {
		if err := check(content); err != nil {
			t.Errorf("a whole %s: %v", kind, err)
		}
		if err := check(content[:len(content)-8]); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("a %s that is cut short: %v", kind, err)
		}
	}
}

func TestEncryptedPDFAndEnormousImageAreRefused(t *testing.T) {
	var enormous bytes.Buffer
	if err := png.Encode(&enormous, image.NewGray(image.Rect(0, 0, 5001, 5000))); err != nil {
		t.Fatal(err)
	}
	for cause, content := range map[string]string{
		"encrypted":  document(1) + "trailer << /Encrypt 7 0 R >>\n" + pdfEnd,
		"25 million": enormous.String(),
	} {
		if err := check(content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got error %v, want one that says %q", err, cause)
		}
	}
}
