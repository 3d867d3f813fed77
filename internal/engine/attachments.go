package engine

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/text"
)

// checkFiles refuses a request with a file that the model could not be shown.
func (m model) checkFiles(request agent.Request) error {
	if len(request.Images) > 0 && !m.Sees("image/png") {
		return fmt.Errorf("the request has images, and model %s cannot see; set models.%s.vision if it can", m.Model, m.name)
	}
	for i, attachment := range request.Attachments {
		which := fmt.Sprintf("attachments[%d] (%q)", i, attachment.Name)
		file, content, err := media.Attached(attachment.Name, attachment.URL)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", which, err)
		case !m.Sees(file.Type) && file.Type == media.PDF:
			return fmt.Errorf("%s is a PDF, which model %s cannot read; set models.%s.pdf if it can", which, m.Model, m.name)
		case !m.Sees(file.Type):
			return fmt.Errorf("%s is an image, and model %s cannot see; set models.%s.vision if it can", which, m.Model, m.name)
		case content == nil && !m.Fetches(file.Type):
			return fmt.Errorf("%s: model %s cannot fetch it from its URL; send it as a data: URL", which, m.Model)
		}
	}
	return nil
}

// taskMessage returns a request's prompt as a message, and keeps the files attached to it as artifacts.
func (r *run) taskMessage(s *state) chat.Message {
	request := r.plan.Request
	message := chat.Message{Role: chat.User, Text: r.Redact(request.Prompt), Images: request.Images, Keep: true}
	for _, attachment := range request.Attachments {
		file, content, _ := media.Attached(text.Printable(attachment.Name), attachment.URL) // The plan has been checked.
		if content != nil {
			file.Artifact = s.PutArtifact(s.session.ID, content)
		}
		message.Media = append(message.Media, file)
	}
	return message
}

// withFiles returns a request in which each stored file is a data: URL.
func (s *state) withFiles(request chat.Request) chat.Request {
	hasFiles := func(m chat.Message) bool { return len(m.Media) > 0 }
	if !slices.ContainsFunc(request.Messages, hasFiles) {
		return request
	}
	request.Messages = slices.Clone(request.Messages)
	for i := range request.Messages {
		files := slices.Clone(request.Messages[i].Media)
		for j, file := range files {
			if file.Artifact == "" {
				continue
			}
			if content, kept := s.Artifact(s.session.ID, file.Artifact); kept {
				files[j].URL = media.DataURL(file.Type, content)
			}
		}
		request.Messages[i].Media = files
	}
	return request
}

// passFiles gives a child those of its parent's images and attachments that are chosen. They
// are numbered together, the images first.
func passFiles(parent agent.Request, chosen []int, child *agent.Request) error {
	images := len(parent.Images)
	for _, i := range chosen {
		switch all := images + len(parent.Attachments); {
		case i < 0 || i >= all:
			return fmt.Errorf("image %d cannot be passed on: the task has %d, counting its attachments; leave out images", i, all)
		case i < images:
			child.Images = append(child.Images, parent.Images[i])
		default:
			child.Attachments = append(child.Attachments, parent.Attachments[i-images])
		}
	}
	return nil
}
