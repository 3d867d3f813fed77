package team

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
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

// prevails takes paths in any form that the file tools take, in the workspace at root.
func (in mergeArguments) prevails(root string) (map[string]snapshot.Side, error) {
	sides := map[string]snapshot.Side{}
	for side, names := range map[snapshot.Side][]string{snapshot.Ours: in.KeepMine, snapshot.Theirs: in.TakeChild} {
		for _, name := range names {
			file, err := workspace.Clean(root, name)
			if err != nil {
				return nil, err
			}
			if other, chosen := sides[file]; chosen && other != side {
				return nil, fmt.Errorf("%.200q is in both keep_mine and take_child; choose one", file)
			}
			sides[file] = side
		}
	}
	return sides, nil
}

// strayChoices returns the files for which a side was chosen, and which the child has not changed.
func strayChoices(prevails map[string]snapshot.Side, changed []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(prevails)), func(file string) bool { return slices.Contains(changed, file) })
}

// conflictError shows both sides of each conflict, and says how to go on.
func (m merger) conflictError(merge snapshot.Merge, stray []string) error {
	var message strings.Builder
	fmt.Fprintf(&message, "nothing was merged, since %d files conflict: %s\n", merge.ConflictCount, strings.Join(merge.Conflicts, ", "))
	message.WriteString("Call child_merge again with each of them in keep_mine or take_child. That settles only the places that conflict. " +
		"To combine the two sides, first edit your file there, and then name it in keep_mine.\n")
	if len(stray) > 0 {
		fmt.Fprintf(&message, "The child did not change: %s. Naming those settles nothing.\n", text.Listed(stray, snapshot.MaxListed))
	}
	screen := policy.NewScreen(m.run.Rules(), "read_file", nil)
	for _, file := range merge.Conflicts {
		sides := "Its content is not shown, since read_file would need approval or be denied.\n"
		if !screen.Hides(file) && !policy.IsCredential(file) {
			sides = text.Ends(m.run.Redact(merge.Sides[file]), maxConflictText)
		}
		fmt.Fprintf(&message, "\n%s:\n%s", file, sides)
	}
	return errors.New(message.String())
}
