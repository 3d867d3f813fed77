package files_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGlobIsRelativeToItsPathUnlessItIsAbsolute(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"a.go": "", "src/b.go": "", "src/deep/c.go": "", "src/.hidden.go": ""})
	d.shows("glob", `{"pattern":"./*.go"}`, "a.go\n")
	d.shows("glob", `{"pattern":"src/*.go"}`, "src/.hidden.go\nsrc/b.go\n")
	d.shows("glob", `{"pattern":"?.go","path":"src"}`, "src/b.go\nsrc/deep/c.go\n")
	d.shows("glob", `{"pattern":"src/*.go","path":"src"}`, "[No file matches.]")
	d.shows("glob", fmt.Sprintf(`{"pattern":%q,"path":"src"}`, d.call.Files.Root()+"/src/deep/*"), "src/deep/c.go\n")
	d.refuses("glob", `{"pattern":"`+strings.Repeat("a", 4097)+`"}`, "at most 4096 bytes")
}

func TestPagesOfMatchesAddUpToAllOfThem(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	var want string
	for i := range 40 {
		name := fmt.Sprintf("f%02d", i)
		d.put(name, "hit\nmiss\nhit\n")
		want += name + ":1:hit\n" + name + ":3:hit\n"
	}
	var got string
	for offset := 1; offset <= 80; offset += 7 {
		page := d.use("grep", fmt.Sprintf(`{"pattern":"hit","offset":%d,"limit":7}`, offset)).Text
		got += strings.TrimSuffix(page, fmt.Sprintf("[There is more. Go on with offset %d.]\n", offset+7))
	}
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestPageThatEndsWithTheFileOffersNoMore(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"f": "a\nb\n"})
	d.shows("read_file", `{"path":"f","limit":2}`, "1\ta\n2\tb\n")
	d.shows("read_file", `{"path":"f","offset":2,"limit":9223372036854775807}`, "2\tb\n")
}

func TestGrepSaysWhenItPassedOverALargeFile(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"large": "hit\n"})
	d.must(os.Truncate(filepath.Join(d.root, "large"), 8<<20+1))
	d.shows("grep", `{"pattern":"hit"}`, "[No line matches.]\n[Skipped as over 8 MiB: large.]\n")
}

func TestFilesNameCannotPassForSeveralResults(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"a\nb": "hit"})
	d.shows("list_dir", `{}`, `"a\nb"`+"\t3 bytes\n")
	d.shows("glob", `{"pattern":"*"}`, `"a\nb"`+"\n")
	d.shows("grep", `{"pattern":"hit"}`, `"a\nb":1:hit`+"\n")
}

func TestLongLineIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"f": strings.Repeat("世", 10_000) + "\nnext\n"})
	got := d.use("read_file", `{"path":"f"}`).Text
	kept := strings.Count(got, "世")
	note := fmt.Sprintf("世[… %d more bytes", 3*(10_000-kept))
	if !strings.Contains(got, note) || !strings.HasSuffix(got, "\n2\tnext\n") {
		t.Errorf("%d characters, then %q", kept, strings.TrimLeft(got, "1\t世"))
	}
}

func TestArtifactIsReadByBytesAndOnlyAsText(t *testing.T) {
	t.Parallel()
	artifacts := map[string]string{"text": "aé世", "empty": "", "image": "\x89PNG\r\n\x1a\n\x00"}
	d := newDesk(t, nil)
	d.call.LoadArtifact = func(_ context.Context, id string) ([]byte, error) {
		content, found := artifacts[id]
		if !found {
			return nil, errors.New("no such artifact")
		}
		return []byte(content), nil
	}
	d.shows("read_artifact", `{"id":"text","limit":2}`, "aé\n[The artifact has 6 bytes. Go on with offset 3.]")
	d.shows("read_artifact", `{"id":"text","offset":2}`, "\uFFFD世")
	d.shows("read_artifact", `{"id":"empty"}`, "[The artifact is empty.]")
	d.refuses("read_artifact", `{"id":"text","offset":6}`, "past the end")
	d.refuses("read_artifact", `{"id":"text","offset":-1}`, "cannot be negative")
	d.refuses("read_artifact", `{"id":"image"}`, "reads only text")
	d.refuses("read_artifact", `{"id":"notes.txt"}`, "an id is not a file's path")
}
