package prompt

import (
	"runtime"
	"strings"
	"testing"
)

func TestAliasesInFrontMatterAreNotExpanded(t *testing.T) {
	content := "---\ndescription: d\na: &a " + strings.Repeat("x", 60_000) + "\nb: [" + strings.Repeat("*a,", 900) + "]\n---\n"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	skill, _, err := parseSkill(content, "/s")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || skill.Description != "d" || used > 20<<20 {
		t.Errorf("got %q, %v, for %d MiB", skill.Description, err, used>>20)
	}
}

func FuzzSkill(f *testing.F) {
	f.Add("---\nname: pdf\ndescription: Use when: it is a PDF\n  or so\n---\nBody")
	f.Add("---\na: &a [*a]\nname: 7\ndescription: &d >\n a\n b\n---")
	f.Fuzz(func(t *testing.T, content string) {
		skill, _, err := parseSkill(content, "/skills/pdf")
		if err != nil {
			return
		}
		listed := skill.Name + skill.Description
		if skill.Description == "" || strings.Contains(listed, "\n") || len(listed) > 2*maxSkillName+maxDescription || !strings.Contains(content, skill.Body) {
			t.Fatalf("%q gives %+v", content, skill)
		}
	})
}
