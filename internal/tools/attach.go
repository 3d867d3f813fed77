package tools

import (
	"cmp"
	"context"
	"fmt"
)

// Attach saves binary content as an artifact, and returns the line that stands for it in a
// result. It cannot fail: by now the call has happened, and the model must hear so.
func (c Call) Attach(ctx context.Context, label string, content []byte) string {
	label = fmt.Sprintf("%s, %d bytes", cmp.Or(label, "binary content"), len(content))
	if c.SaveArtifact == nil {
		return fmt.Sprintf("[%s, not saved]", label)
	}
	id, err := c.SaveArtifact(ctx, content)
	if err != nil {
		return fmt.Sprintf("[%s, not saved: %v]", label, err)
	}
	return fmt.Sprintf("[%s, saved as artifact %s]", label, id)
}
