package prompt

import (
	"slices"

	"github.com/reckon/reckon/internal/models/chat"
)

// What one request may hold, by the strictest provider.
const (
	maxFiles     = 20
	maxFileBytes = 14 << 20
	maxPages     = 100
)

// pageBytes is what a PDF's page weighs: its text, and a picture of it.
const pageBytes = 6000

// fileLoad is what some files count against the limits.
type fileLoad struct{ files, bytes, pages int }

func (l *fileLoad) add(files []chat.Media, sign int) {
	for _, file := range files {
		if isShown(file) {
			l.files += sign
			l.bytes += sign * file.Size
			l.pages += sign * file.Pages
		}
	}
}

// exceeds reports whether the load is over one part in so many of a limit.
func (l fileLoad) exceeds(parts int) bool {
	return l.files*parts > maxFiles || l.bytes*parts > maxFileBytes || l.pages*parts > maxPages
}

func isShown(file chat.Media) bool { return file.URL != "" || file.Artifact != "" }

// LimitFiles stops showing the oldest files once there are too many for one request. It then
// makes room for as many again, since each such change costs the provider's cache. The latest
// task keeps its files.
func LimitFiles(messages []chat.Message) []chat.Message {
	var (
		load fileLoad
		// shown lists the messages whose files are, but for the task's.
		shown  []int
		task   = -1
		cloned bool
	)
	for i := range messages {
		load.add(messages[i].Media, 1)
		switch {
		case isTask(messages[i]) && task >= 0:
			shown = append(shown, task)
			slices.Sort(shown)
			task = i
		case isTask(messages[i]):
			task = i
		case len(messages[i].Media) > 0:
			shown = append(shown, i)
		}
		if !load.exceeds(1) {
			continue
		}
		if !cloned {
			messages = slices.Clone(messages)
			cloned = true
		}
		for len(shown) > 0 && (load.exceeds(1) || shown[0] < i && load.exceeds(2)) {
			load.add(messages[shown[0]].Media, -1)
			messages[shown[0]] = withoutFiles(messages[shown[0]])
			shown = shown[1:]
		}
	}
	return messages
}

// withoutFiles keeps each file's name and type, for the note that stands in for it.
func withoutFiles(m chat.Message) chat.Message {
	files := m.Media
	m.Media = nil
	for _, file := range files {
		m.Media = append(m.Media, chat.Media{Name: file.Name, Type: file.Type})
	}
	return m
}

func weighFiles(files []chat.Media) int {
	bytes := 0
	for _, file := range files {
		if isShown(file) {
			bytes += max(imageBytes, file.Pages*pageBytes)
		}
	}
	return bytes
}
