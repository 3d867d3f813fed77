package team

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace/snapshot"
	"github.com/reckon/reckon/policy"
)

// maxConflictText is how much the model is given of one file's conflicts.
const maxConflictText = 64 << 10

// mergeArguments are those of child_merge.
type mergeArguments struct {
	ChildID   string   `json:"child_id"`
	KeepMine  []string `json:"keep_mine,omitempty" jsonschema:"files whose conflicts go your way"`
	TakeChild []string `json:"take_child,omitempty" jsonschema:"or the child's"`
}

func (in mergeArguments) prevails() (map[string]snapshot.Side, error) {
	sides := map[string]snapshot.Side{}
	for _, file := range in.KeepMine {
		sides[file] = snapshot.Ours
	}
	for _, file := range in.TakeChild {
		if sides[file] == snapshot.Ours {
			return nil, fmt.Errorf("%.200q is in both keep_mine and take_child; choose one", file)
		}
		sides[file] = snapshot.Theirs
	}
	return sides, nil
}

// conflictError shows both sides of each conflict, and says how to go on.
func (m merger) conflictError(merge snapshot.Merge) error {
	var message strings.Builder
	fmt.Fprintf(&message, "nothing was merged, since %d files conflict: %s\n", merge.ConflictCount, strings.Join(merge.Conflicts, ", "))
	message.WriteString("Call child_merge again with each of them in keep_mine or take_child. That settles only the places that conflict. " +
		"To combine the two sides, first edit your file there, and then name it in keep_mine.\n")
	screen := policy.NewScreen(m.run.Rules(), "read_file", nil)
	for _, file := range merge.Conflicts {
		sides := "A rule on read_file keeps its content from being shown.\n"
		if !screen.Hides(file) {
			sides = text.Ends(m.run.Redact(merge.Sides[file]), maxConflictText)
		}
		fmt.Fprintf(&message, "\n%s:\n%s", file, sides)
	}
	return errors.New(message.String())
}
