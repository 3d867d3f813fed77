package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
)

// openAIContent is a message's content in Chat Completions or Responses: a string, or a list of parts.
type openAIContent struct {
	text      string
	images    []string
	documents []string
}

type openAIPart struct {
	Type  string    `json:"type"`
	Text  string    `json:"text"`
	Image *imageURL `json:"image_url"`
	// Chat Completions nests a file's fields, and Responses does not.
	File *openAIFile `json:"file"`
	openAIFile
}

type openAIFile struct {
	Name string `json:"filename"`
	Data string `json:"file_data"`
	URL  string `json:"file_url"`
}

func (c *openAIContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []openAIPart
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		c.text += part.Text
		if part.Image != nil {
			c.images = append(c.images, part.Image.URL)
		}
		if part.Type == "input_file" {
			part.File = &part.openAIFile
		}
		if part.File == nil {
			continue
		}
		switch {
		case strings.HasPrefix(part.File.Data, "data:") && part.File.Name == "":
			return errors.New("a file that is sent as file_data needs a filename")
		case strings.HasPrefix(part.File.URL, "data:"):
			return errors.New("a data: URL belongs in file_data, not in file_url")
		}
		c.documents = append(c.documents, cmp.Or(part.File.Data, part.File.URL))
	}
	return nil
}

func (c openAIContent) message(role string) Message {
	return Message{Role: role, Text: c.text, Images: c.images, Documents: c.documents}
}

// imageURL is an object in Chat Completions, and a string in the Responses API.
type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	type object imageURL
	return json.Unmarshal(data, (*object)(u))
}

// openAITool is a tool's definition.
type openAITool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}
