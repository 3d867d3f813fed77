package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/models/chat"
)

// printGIF is a command that prints an image of one pixel.
const printGIF = `printf 'GIF89a\001\000\001\000\200\000\000\000\000\000\377\377\377,\000\000\000\000\001\000\001\000\000\002\002D\001\000;'`

var mediaCases = map[string]func(*session){
	"ImagesAndPDFsAreShownUnchanged": func(s *session) {
		// A sandbox sends a file as large as the PDF by another way than a small one.
		s.sh(printGIF + ` > dot.txt; { printf '%%PDF-1.4\n/Type /Page\n\377\r\n'; head -c 300000 /dev/urandom; echo startxref 9 %%EOF; } > report`)
		for _, want := range []chat.Media{
			{Name: "dot.txt", Type: "image/gif", Size: 35},
			{Name: "report", Type: "application/pdf", Size: 300042, Pages: 1},
		} {
			want.Artifact = strings.Fields(s.sh("sha256sum " + want.Name + " 2>/dev/null || shasum -a 256 " + want.Name))[0]
			result := s.call("read_file", fmt.Sprintf(`{"path": %q}`, want.Name))
			if !slices.Equal(result.Media, []chat.Media{want}) {
				s.Errorf("got %+v, want %+v", result.Media, want)
			}
			if label := fmt.Sprintf("%s: %s, %d bytes", want.Name, want.Type, want.Size); !strings.Contains(result.Text, label) {
				s.Errorf("%q lacks %q", result.Text, label)
			}
		}
		s.call("write_file", `{"path": "dot.txt", "content": "it was read, so it can be replaced"}`)
	},

	"ImageThatAProviderWouldRefuseIsNotShown": func(s *session) {
		s.sh(`printf '\211PNG\r\n\032\n\000' > cut.png; { ` + printGIF + `; head -c 4000000 /dev/zero; } > large.gif`)
		s.refuses("read_file", `{"path": "cut.png"}`, "cut.png cannot be shown: the image is damaged")
		s.sh(printGIF + ` | head -c 30 > half.gif; printf '%%PDF-1.4\n\377' > half.pdf`)
		s.refuses("read_file", `{"path": "half.gif"}`, "the image is damaged")
		s.refuses("read_file", `{"path": "half.pdf"}`, "the PDF is damaged")
		s.refuses("read_file", `{"path": "large.gif"}`, "over the limit of 3.75 MiB")
	},

	"TextThatBeginsLikeMediaCanBeRead": func(s *session) {
		s.sh(`echo GIF89a is a format > note; echo %PDF-1.4 > plain.pdf`)
		s.shows("read_file", `{"path": "note"}`, "1\tGIF89a is a format\n")
		if got := s.call("read_file", `{"path": "plain.pdf", "hashes": true}`); got.Media != nil || !strings.HasSuffix(got.Text, "\t%PDF-1.4\n") {
			s.Errorf("got %+v", got)
		}
	},
}
