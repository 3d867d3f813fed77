package media

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"regexp"
	"sync"

	"github.com/reckon/reckon/internal/models/chat"
)

const (
	// maxPixels bounds the memory that decoding takes, which a file's size does not.
	maxPixels = 25_000_000
	// trailerBytes is how far from its end a PDF's last line may be.
	trailerBytes = 1024
)

var (
	// pdfEncryption is the trailer's entry, whose value is a reference or a dictionary.
	pdfEncryption = regexp.MustCompile(`/Encrypt(\s+\d+\s+\d+\s+R|\s*<<)`)

	// decoding keeps one image in memory at a time, however many runs read them.
	decoding sync.Mutex
)

// Verify looks past the header of a file that [Inspect] has accepted. A file that a tool comes
// upon may be half written or half downloaded, and its header is then still good.
func Verify(file chat.Media, content []byte) error {
	if file.Type == PDF {
		return verifyPDF(content)
	}
	return verifyImage(content)
}

func verifyPDF(content []byte) error {
	end := content[max(len(content)-trailerBytes, 0):]
	switch {
	case !bytes.Contains(end, []byte("%%EOF")):
		return errors.New("the PDF is damaged: its end is missing")
	case pdfEncryption.Match(content):
		return errors.New("the PDF is encrypted")
	}
	return nil
}

func verifyImage(content []byte) error {
	config, _, err := image.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("the image is damaged: %w", err)
	}
	if config.Width*config.Height > maxPixels {
		return fmt.Errorf("the image is %d by %d pixels, over the limit of %d million in all", config.Width, config.Height, maxPixels/1_000_000)
	}

	decoding.Lock()
	defer decoding.Unlock()
	if _, _, err := image.Decode(bytes.NewReader(content)); err != nil {
		return fmt.Errorf("the image is damaged or of a rare kind: %w", err)
	}
	return nil
}
