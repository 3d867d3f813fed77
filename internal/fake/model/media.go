package model

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const pdf = "application/pdf"

var (
	imageTypes       = []string{"image/png", "image/jpeg", "image/webp", "image/gif"}
	geminiImageTypes = []string{"image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}
)

func dataURL(mediaType, data string) string { return "data:" + mediaType + ";base64," + data }

func checkMedia(api string, m Message) error {
	types := imageTypes
	if api == apiGemini {
		types = geminiImageTypes
	}
	for _, url := range m.Images {
		if err := checkMediaURL(api, url, types); err != nil {
			return fmt.Errorf("has an image that %w", err)
		}
	}
	for _, url := range m.Documents {
		if err := checkMediaURL(api, url, []string{pdf}); err != nil {
			return fmt.Errorf("has a document that %w", err)
		}
	}
	return nil
}

func checkMediaURL(api, url string, types []string) error {
	if strings.HasPrefix(url, "https://") || api == apiGemini && strings.HasPrefix(url, "gs://") {
		return nil
	}
	header, data, isBase64 := strings.Cut(url, ";base64,")
	mediaType, isData := strings.CutPrefix(header, "data:")
	if !isData || !isBase64 {
		return errors.New("is neither an https: URL nor a data: URL in base64")
	}
	if !slices.Contains(types, mediaType) {
		return fmt.Errorf("has the type %q, which is not one of %q", mediaType, types)
	}
	size, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	if err != nil || size == 0 {
		return errors.New("is empty or not valid base64")
	}
	return nil
}
