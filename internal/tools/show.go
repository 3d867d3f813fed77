package tools

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/internal/models/media"
)

// A result's media are bounded so that one call cannot make a request too large for a provider.
const (
	maxMedia      = 8
	maxMediaBytes = 16 << 20
)

// Show adds an image or a PDF to a result's Media, and returns the line that stands for it in the
// result's text. The error says why the file cannot be shown. It is [media.ErrOther] for a file
// of any other type.
func (c Call) Show(ctx context.Context, result *Result, name string, content []byte) (string, error) {
	file, err := media.Inspect(name, content)
	if err != nil {
		return "", err
	}
	size := file.Size
	for _, earlier := range result.Media {
		size += earlier.Size
	}
	if len(result.Media) >= maxMedia || size > maxMediaBytes {
		return "", fmt.Errorf("one result shows at most %d files and %d MiB", maxMedia, maxMediaBytes>>20)
	}
	if err := media.Verify(file, content); err != nil {
		return "", err
	}
	file, err = c.SaveMedia(ctx, file, content)
	if err != nil {
		return "", err
	}
	result.Media = append(result.Media, file)

	label := file.Type
	if file.Name != "" {
		label = file.Name + ": " + file.Type
	}
	return fmt.Sprintf("[%s, %d bytes, saved as artifact %s]", label, file.Size, file.Artifact), nil
}
