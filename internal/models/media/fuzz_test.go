package media

import (
	"bytes"
	"image"
	"image/png"
	"testing"
)

func FuzzInspect(f *testing.F) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		f.Fatal(err)
	}
	f.Add(picture.Bytes())
	f.Add([]byte("%PDF-1.4 /Type /Page /Encrypt 1 0 R %%EOF"))
	f.Add([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := Inspect("file", content)
		if err != nil || Verify(file, content) != nil || file.Type == PDF {
			return
		}
		decoded, _, err := image.Decode(bytes.NewReader(content))
		if err != nil || max(decoded.Bounds().Dx(), decoded.Bounds().Dy()) > maxImageSide {
			t.Fatalf("%q is taken, and a provider would refuse it: %v", content, err)
		}
	})
}
